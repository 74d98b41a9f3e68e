"""Turns what a caller gives as `context` into named sources."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document

from asktwice.errors import InputError
from asktwice.state.claims import Source

MAX_CONTEXT_CHARS = 5_000_000
MAX_SOURCES = 50_000
MAX_NAME_CHARS = 200

Context = str | Document | Sequence[Any]


def read_context(given: object) -> list[Source]:
    """Sources with distinct names, or an InputError. A blank one is left out, so an empty search gives none."""
    entries = [given] if isinstance(given, str | Document | Mapping | Source) else given
    if not isinstance(entries, list | tuple):
        kind = type(given).__name__
        raise InputError(f"A context is a text, or a list of texts, Documents or JSON values, not {kind}.")
    if len(entries) > MAX_SOURCES:
        raise InputError(f"The context has {len(entries):,} sources; the limit is {MAX_SOURCES:,}.")
    sources, size, seen = [], 0, Counter[str]()
    for number, entry in enumerate(entries, 1):
        name, text = _named(entry, number)
        if (size := size + len(text)) > MAX_CONTEXT_CHARS:
            raise InputError(f"The context has more than {MAX_CONTEXT_CHARS:,} characters, which is the limit.")
        name = first = _whole(name or str(number))[:MAX_NAME_CHARS]
        while seen[name]:
            seen[first] += 1
            name = f"{first} ({seen[first]})"
        seen[name] += 1
        if text.strip():
            sources.append(Source(name=name, text=_whole(text)))
    return sources


def _named(entry: object, number: int) -> tuple[str, str]:
    """Over HTTP and in a checkpoint, a Document or a Source is a mapping of its fields."""
    fields = dict(entry) if isinstance(entry, Document | Source | Mapping) else {}
    if fields.keys() == {"name", "text"} and all(isinstance(each, str) for each in fields.values()):
        return fields["name"], fields["text"]
    if isinstance(fields.get("page_content"), str) and fields.keys() <= Document.model_fields.keys():
        about = fields["metadata"] if isinstance(fields.get("metadata"), Mapping) else {}
        return str(about.get("source") or about.get("title") or fields.get("id") or ""), fields["page_content"]
    if entry is None or isinstance(entry, str):
        return "", entry or ""
    try:
        return "", json.dumps(entry, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"Source {number} of the context is no text, Document or JSON value: {error}.") from None


def _whole(text: str) -> str:
    """Text from a PDF can hold half of a surrogate pair, which nothing downstream could store or send."""
    return text if text.isascii() else text.encode(errors="replace").decode()
