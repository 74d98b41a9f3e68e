"""Finds where sentences begin and end, in any script."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

Span = tuple[int, int]

# The library's time grows with the square of a Chinese text's length, so it is given a window at a time.
WINDOW = 2000

# The library refuses half of a surrogate pair. Line ends are the caller's to cut at.
_UNREADABLE = re.compile(r"[\ud800-\udfff\r\n]")
# What belongs to the sentence before: the end of its emphasis, and its citations.
_TRAILER = re.compile(r"(?:(?<=\S)(?:[*_~]{1,3}(?!\w))++)?(?: ?\[\^?\d{1,3}\](?!\())*+")
# Its English rules read a German date and the abbreviations of other languages as a sentence's end.
_GERMAN_DATE = re.compile(r"(?<=\d\. )(?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhundert)\b")
_ABBREVIATION = re.compile(r"\b(?:(?:am|vom|zum|dem|den) \d\d?|bzw|ggf|inkl|Nr|Sra|Ud|Mme|approx|г|ул)\. $")
# They also read the answer "No." as "number", and the number of an item in bold as a sentence.
_BARE_NO = re.compile(r"^No\. (?=[A-Z])")
_NUMBERING = re.compile(r"\*\*(?:Step )?\d{1,3}\. ")


def sentence_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """The sentences of `text[start:end]`, without the space around them. None is longer than the window."""
    while start < end:
        stop = min(start + WINDOW, end)
        window = _UNREADABLE.sub(" ", text[start:stop])
        cuts = [0, *_cuts(window)]
        if stop == end:
            cuts.append(len(window))
        elif cuts[-1] < WINDOW // 2:
            space = window.rfind(" ", WINDOW // 2)
            cuts.append(space if space > 0 else WINDOW)
        for first, last in pairwise(cuts):
            if window[first:last].strip():
                yield stripped(text, start + first, start + last)
        start += cuts[-1]


def stripped(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())


def _cuts(window: str) -> Iterator[int]:
    last = 0
    cuts = [sentence["start_index"] for sentence in sentencex.get_sentence_boundaries("en", window)[1:]]
    for cut in sorted(cuts + [found.end() for found in _BARE_NO.finditer(window)]):
        if _NUMBERING.fullmatch(window, 0, cut):
            continue
        if _GERMAN_DATE.match(window, cut) or _ABBREVIATION.search(window, max(cut - 10, 0), cut):
            continue
        if trailer := _TRAILER.match(window, cut):
            cut = trailer.end()
        if last < cut < len(window):
            yield (last := cut)
