"""Yes-or-no replies, and the pick of a ranker."""

import re

from asktwice.nodes.replies.answers import Unreadable, find_json, plain_lines

_YES = ("1", "yes", "true", "equivalent", "correct", "i am sure", "i'm sure")
_NO = ("0", "no", "false", "not equivalent", "not correct", "incorrect", "i am not sure", "i'm not sure")
_LABELS = "equivalent|correct|real|verdict|answer|sure"
_WORD = rf"({'|'.join(_YES + _NO)})(?![\w/]|\.\d| or | idea| way| one)"
_LABELLED = re.compile(rf"\b(?:{_LABELS}) ?[:=] ?[\"']?{_WORD}")
_ALONE = re.compile(rf"[\"']?{_WORD}(?:[\"']?$|[.,!;] |[.!]$| [-–—(]| i\b| it\b| they\b)")


def read_verdict(reply: str) -> bool:
    fields = find_json(reply) or {}
    lines = [f"{key}: {value}".lower() for key, value in fields.items()] or plain_lines(reply.lower())
    labelled = [found[1] for line in lines if not line.startswith("reason") and (found := _LABELLED.search(line))]
    opening = _ALONE.match(lines[0]) if lines else None
    verdicts = {word in _YES for word in labelled or ([opening[1]] if opening else [])}
    if len(verdicts) != 1:
        raise Unreadable("That gives no clear verdict. Decide, and reply with Yes or No alone.")
    return verdicts.pop()


def read_rank(reply: str, count: int) -> int:
    """The index of the sample that a ranker picked."""
    text = " ".join(plain_lines(reply)).lower()
    found = re.search(r"best\W{1,3}(?:reply )?(\d{1,3})\b", text) or re.fullmatch(r"(?:reply )?(\d{1,3})\.?", text)
    if not found or not 1 <= int(found[1]) <= count:
        raise Unreadable(f'That picks no reply. Write "best: " and a number from 1 to {count}.')
    return int(found[1]) - 1
