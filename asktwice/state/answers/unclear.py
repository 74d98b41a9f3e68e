"""The best call on a pair that the clear rules leave open, for runs with no judge model."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from asktwice.state.answers.clear import (
    TOLERANCE,
    asks_for_amount,
    asks_for_order,
    compare,
    gap,
    is_exact,
    items,
    polarity,
)
from asktwice.state.answers.dates import find_dates, read_date
from asktwice.state.answers.quantities import Quantity, find_quantities, read_quantity
from asktwice.state.answers.refusals import declines
from asktwice.state.answers.text import MAX_CHARACTERS, REMEMBERED, bare, fold, words

_MAX_ITEMS = 30
_MAX_NAME_WORDS = 8
_MAX_PHRASE_WORDS = 40

_FILLER = frozenset(("of", "and", "in", "at", "is", "was", "a", "an", "to", "for", "by", "on", "de", "s"))
_NEGATION = re.compile(r"\b(?:not|never|neither|nor|except|no|non|unlike|than)\b|n't\b")
# A word that makes another thing of the name beside it: West Virginia, New Mexico, vice president, Rocky II, C++.
_BEFORE = re.compile(
    r"(?:north|south|east|west)(?:ern)?|central|new|upper|lower|vice|deputy|ex|anti|half|step|great|grand|semi|quarter"
)
_AFTER = re.compile(r"[ivx]{1,5}|\d{1,2}|part|jr|sr|[+#♭]|sharp|flat|state")


@lru_cache(maxsize=REMEMBERED)
def guess(a: str, b: str, question: str = "") -> bool:
    """Whether two answers probably mean the same, in either order. Follows `compare` wherever that decides."""
    verdict = compare(a, b, question)
    if verdict is not None:
        return verdict
    if max(len(a), len(b)) > MAX_CHARACTERS or declines(a) is not False or declines(b) is not False:
        return False
    a, b, question = fold(bare(a)), fold(bare(b)), fold(question[:MAX_CHARACTERS])
    if polarity(a) is not None and polarity(b) is not None:
        return True
    x, y = read_quantity(a), read_quantity(b)
    if x and y:
        return (not x.noun or not y.noun or x.noun[:3] == y.noun[:3]) and _close(x, y, question)
    return _states(a, b, question) or _states(b, a, question)


def _states(long: str, short: str, question: str) -> bool:
    """Whether `long` says what `short` says, perhaps with more detail."""
    short = re.sub(r" ?\([^()]*+\)", "", short).strip() or short
    if polarity(short) is not None and len(words(short)) == 1:
        return polarity(long) is None and _restates(long, question) and polarity(short) != bool(_NEGATION.search(long))
    if re.fullmatch(r"\d{1,2}-[a-z]{3}-\d\d", short) and (full := read_date(long)):
        # Spreadsheets drop the century: 25-Jan-63.
        return full == read_date(f"{short[:-2]}{full.year // 100}{short[-2:]}")
    if (date := read_date(short)) and (dates := find_dates(long)):
        comparable = [other for other in dates if bool(other.year) == bool(date.year) or (other.month and date.month)]
        return not _negated(long, short) and not all(map(date.conflicts, comparable))
    if quantity := read_quantity(short):
        undated = re.sub(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}", " ", long)
        if read_date(long) or _negated(long, short):
            return False
        return any(_close(quantity, other, question) for other in find_quantities(undated))
    wanted = items(short)
    if len(wanted) > 1 and asks_for_order(question) and len(items(long)) > 1:
        return len(wanted) == len(items(long)) and all(map(_holds, items(long), wanted))
    clauses = _clauses(long)
    if _among(clauses, tuple(words(short))) or "".join(words(short)) == "".join(words(long)) != "":
        return True
    return 1 < len(wanted) <= _MAX_ITEMS and all(_among(clauses, item) for item in wanted)


def _restates(sentence: str, question: str) -> bool:
    said = set(words(sentence)) - _FILLER
    return len(said) > 3 and len(said & set(words(question))) > 0.6 * len(said)


def _negated(long: str, short: str) -> bool:
    return any(f"{word} {short}" in long for word in ("not", "not in", "before", "after", "than"))


def _clauses(folded: str) -> list[tuple[str, ...]]:
    """The whole text and its first parts, as words. Parts hold a name apart from the words around it."""
    parts = re.split(r"[;:(),]| - | and ", folded, maxsplit=_MAX_ITEMS)
    whole = [] if len(parts) == 1 else [folded]
    return [tuple(words(part.replace("n't", " not").strip())) for part in whole + parts]


def _among(clauses: list[tuple[str, ...]], name: tuple[str, ...]) -> bool:
    return any(_holds(clause, name) for clause in clauses)


def _holds(clause: tuple[str, ...], name: tuple[str, ...]) -> bool:
    """Whether a clause has the name in it: in full, with words between, by its initials or in another spelling."""
    core = [word for word in name[:-1] if word not in _FILLER] + list(name[-1:])
    if not 0 < len(core) <= _MAX_PHRASE_WORDS or not clause:
        return False
    if len(core) == 1 and _is_acronym(core[0], clause):
        return True
    loosely = len(core) > 1 and len(clause) <= _MAX_NAME_WORDS
    if not any(word in clause or word + "s" in clause for word in core):
        return False
    places: list[int] = []
    for word in core:
        start = places[-1] + 1 if places else 0
        place = next((i for i in range(start, len(clause)) if _same_word(word, clause[i], loosely)), None)
        if place is None:
            return False
        places.append(place)
    before, after = clause[: places[0]], clause[places[-1] + 1 :]
    if _NEGATION.search(" ".join(clause[max(0, places[0] - 4) : places[-1]])) and not _NEGATION.search(" ".join(name)):
        return False
    return not ((before and _BEFORE.fullmatch(before[-1])) or (after and _AFTER.fullmatch(after[0])))


def _is_acronym(word: str, clause: tuple[str, ...]) -> bool:
    initials = "".join(part[0] for part in clause if part not in _FILLER)
    return len(word) > 1 and word.isalpha() and word in (initials, "".join(part[0] for part in clause))


def _same_word(a: str, b: str, loosely: bool) -> bool:
    if a == b or (min(len(a), len(b)) > 3 and a.removesuffix("s") == b.removesuffix("s") and a.isalpha()):
        return True
    # Alone, near spellings are different things (Austria, Australia); beside a word that matches they are variants.
    if not loosely or a[0] != b[0] or not (a + b).isalpha() or len(a + b) > 40:
        return False
    if _AFTER.fullmatch(a) or _AFTER.fullmatch(b):
        return False
    shortest = min(len(a), len(b))
    return shortest == 1 or (shortest > 3 and SequenceMatcher(None, a, b).ratio() >= 0.8)


def _close(x: Quantity, y: Quantity, question: str) -> bool:
    if (x.measure and y.measure and x.measure != y.measure) or (x.measure == "bc") != (y.measure == "bc"):
        return False
    converted = bool(x.measure and y.measure) and x.size != y.size
    first, second = (x.base, y.base) if converted else (float(x.value), float(y.value))
    if x.value == y.value and not converted:
        return x.digits == y.digits or not is_exact(x, y, question)
    measured = {x.measure, y.measure} - {"", "time"}
    counts = x.is_whole and y.is_whole and not converted and not measured and abs(first) < 100
    years = all(q.digits.isdigit() and 1000 <= q.value < 2100 and not q.measure for q in (x, y))
    # Two whole numbers that differ, neither of them round, may be codes unless the question asks for an amount.
    codes = not measured and not asks_for_amount(question) and all(q.is_whole and int(q.value) % 100 for q in (x, y))
    if is_exact(x, y, question) or counts or (codes and not converted) or (years and not (x.noun and y.noun)):
        return False
    rounded = x.is_whole != y.is_whole and not converted and abs(first - second) < 0.5 and first * second > 0
    return rounded or gap(first, second) <= TOLERANCE
