"""The pairs that rules can settle. The rubric is that of Madhwal et al. (2026), appendix C."""

import re

from asktwice.state.answers.dates import find_dates, read_date
from asktwice.state.answers.quantities import Quantity, find_quantities, read_quantity
from asktwice.state.answers.refusals import declines
from asktwice.state.answers.text import MAX_CHARACTERS, bare, fold, words

TOLERANCE = 0.05

_YES_NO = re.compile(r"(?:(yes|true|correct)|no|false|incorrect)(!?$|[,;:]| [-(]|\. (?!\d))")
_ORDERED = re.compile(r"\b(?:order(?:ed)?|rank(?:ed|ing)?|sort(?:ed)?|sequence|chronological(?:ly)?|respectively)\b")
_ASKS_YEAR = re.compile(r"\b(?:what|which) year\b|^when\b")
_ASKS_LABEL = re.compile(r"\b(?:code|zip|isbn|id|version|model|flight|route|phone|atomic number)\b|\bnumber\b(?! of)")
_ASKS_AMOUNT = re.compile(
    r"\bhow (?:many|much|long|tall|high|far|big|large|deep|wide)\b"
    r"|\bpopulation\b|(?<!atomic )(?<!phone )(?<!flight )(?<!route )(?<!model )(?<!version )\bnumber of\b"
)
# "None" may mean the same as "0" or "he had no children", and "Unknown" as "anonymous".
_SAYS_NOTHING = re.compile(r"\b(?:0|zero|no|not|none|never|neither|nobody|nothing|false|un\w+|anonymous)\b|n't")
_GOES_ON = re.compile(r"\d|\b(?:but|however)\b")
_INEXACT = re.compile(
    r"\d\w? ?(?:-|to|and|or) ?\D?\d|\d[;+]\d|\d0s\b|\d[kmb]\b|\d ?(?:h|hours?|minutes?|years?|months?|stone|lbs?),? ?\d"
    r"|\b(?:over|under|than|least|most|up to|between|before|after|since|until|each|per|century|half|quarter)\b"
)


def compare(a: str, b: str, question: str = "") -> bool | None:
    """Whether two answers mean the same: True, False, or None where only a model can tell.

    The order of the answers does not matter. Empty text and two refusals are never the same.
    """
    if max(len(a), len(b)) > MAX_CHARACTERS:
        return None
    declined = declines(a), declines(b)
    a, b, question = fold(bare(a)), fold(bare(b)), fold(question[:MAX_CHARACTERS])
    if not a or not b:
        return False
    if declined != (False, False):
        if False not in declined:
            return None
        refusal, answer = (b, a) if declined[0] is False else (a, b)
        return None if _SAYS_NOTHING.search(answer) or _GOES_ON.search(refusal) else False
    for rule in (_yes_no, _dates, _quantities, _wording, _mentions):
        verdict = rule(a, b, question)
        if verdict is not None:
            return verdict
    return None


def polarity(folded: str) -> bool | None:
    """True or False for an answer that opens with a yes or a no."""
    found = _YES_NO.match(folded)
    return bool(found[1]) if found else None


def asks_for_amount(question: str) -> bool:
    return bool(_ASKS_AMOUNT.search(question))


def asks_for_order(question: str) -> bool:
    return bool(_ORDERED.search(question))


def items(folded: str) -> list[tuple[str, ...]]:
    """The words of each item in a list."""
    parts = re.split(r";| and " if ";" in folded else r",(?!\d)| and ", folded)
    return [item for part in parts if (item := tuple(words(part.strip())))]


def is_exact(x: Quantity, y: Quantity, question: str) -> bool:
    """Whether the numbers are years or labels, which have no tolerance."""
    if {x.measure, y.measure} & {"bc", "ad"}:
        return True
    if x.measure or y.measure or x.noun or y.noun or asks_for_amount(question):
        return False
    years = all(q.digits.isdigit() and 1000 <= q.value < 2100 for q in (x, y))
    padded = any(re.fullmatch(r"0\d+", q.digits) for q in (x, y))
    versions = x.value == y.value and not x.is_whole  # 3.10 and 3.1
    return years or padded or versions or bool(_ASKS_YEAR.search(question) or _ASKS_LABEL.search(question))


def gap(x: float, y: float) -> float:
    """How far apart two numbers are, as a share of the larger."""
    return abs(x - y) / max(abs(x), abs(y)) if x != y else 0.0


def _yes_no(a: str, b: str, question: str) -> bool | None:
    first, second = polarity(a), polarity(b)
    if first is None or second is None or any(re.search(r"[;,] (?:yes|no)(?:$|[;,])", text) for text in (a, b)):
        return None
    if first != second:
        return False
    return True if min(len(words(a)), len(words(b))) == 1 else None


def _dates(a: str, b: str, question: str) -> bool | None:
    x, y = read_date(a), read_date(b)
    if x is None or y is None:
        return None
    if x == y:
        return True
    both_years = not x.month and not y.month
    return False if x.conflicts(y) and not (both_years and asks_for_amount(question)) else None


def _quantities(a: str, b: str, question: str) -> bool | None:
    x, y = read_quantity(a), read_quantity(b)
    if x is None or y is None or (x.noun and y.noun and x.noun.rstrip("s") != y.noun.rstrip("s")):
        return None
    if x.measure and y.measure and (x.measure, x.size) != (y.measure, y.size):
        if x.measure != y.measure:
            return False if {x.measure, y.measure} == {"bc", "ad"} else None
        apart = gap(x.base, y.base)
        return True if apart < 0.005 else False if apart > 3 * TOLERANCE else None
    if x.value == y.value:
        return _same_number(x, y, question)
    if is_exact(x, y, question):
        return False if x.is_whole and y.is_whole and min(x.value, y.value) > 99 else None
    return _unequal_numbers(x, y, question)


def _same_number(x: Quantity, y: Quantity, question: str) -> bool | None:
    if x.digits != y.digits and is_exact(x, y, question):
        return None
    if (x.measure == "bc") != (y.measure == "bc"):
        return None
    if bool(x.noun) != bool(y.noun) and not (asks_for_amount(question) and not x.measure and not y.measure):
        return None
    return True


def _unequal_numbers(x: Quantity, y: Quantity, question: str) -> bool | None:
    first, second = float(x.value), float(y.value)
    apart = gap(first, second)
    if apart <= TOLERANCE:
        measured = x.measure == y.measure and x.measure not in ("", "time")
        large = min(abs(first), abs(second)) >= 10_000 and bool(asks_for_amount(question))
        rounded = not (x.is_whole and y.is_whole) or abs(first) >= 1000
        return True if x.noun == y.noun and (large or (measured and rounded)) and apart <= 0.01 else None
    if abs(first - second) <= 0.5 or (not (x.is_whole and y.is_whole) and abs(first - second) < 1):
        return None
    if x.measure != y.measure and _may_be_another_unit(x, y):
        return None
    # A bare "3.5" may leave out the "million" that the question or the other answer has.
    if x.digits == y.digits and first * second > 0:
        return False if x.measure == y.measure and min(abs(first), abs(second)) >= 1000 else None
    return False


def _may_be_another_unit(x: Quantity, y: Quantity) -> bool:
    """One number has a unit and the other has none. Only an age in years is safe to assume."""
    with_unit = x if x.measure else y
    return not (with_unit.measure == "time" and with_unit.size > 30_000_000)


def _mentions(a: str, b: str, question: str) -> bool | None:
    return False if _gives_another(a, b, question) or _gives_another(b, a, question) else None


def _gives_another(text: str, value: str, question: str) -> bool:
    """Whether `value` is a date or a number, and `text` is a phrase that gives only other ones."""
    if read_date(text) or read_quantity(text):
        return False
    dates = find_dates(text)
    if _INEXACT.search(re.sub(r"\d{4}-\d\d-\d\d", "", text)):
        return False
    if (date := read_date(value)) and (date.month or not asks_for_amount(question)):
        return bool(dates) and all(map(date.conflicts, dates)) and str(date.year) not in text
    x = read_quantity(value)
    if x is None or any(date.month for date in dates) or not re.search(r"\d", text):
        return False
    others = find_quantities(text)
    return len(others) > len(dates) and all(_far_apart(x, y) for y in others)


def _far_apart(x: Quantity, y: Quantity) -> bool:
    if x.measure and x.measure == y.measure:
        return gap(x.base, y.base) > 3 * TOLERANCE
    if x.digits == y.digits or (x.measure and y.measure) or (x.measure != y.measure and _may_be_another_unit(x, y)):
        return False
    return gap(float(x.value), float(y.value)) > 3 * TOLERANCE and abs(x.value - y.value) >= 1


def _wording(a: str, b: str, question: str) -> bool | None:
    first, second = words(a), words(b)
    if a == b or (first and first == second):
        return True if first else None
    x, y = items(a), items(b)
    if len(x) < 2 or set(x) != set(y):
        return None
    if x == y:
        return True
    if asks_for_order(question):
        return False
    # Numbers in another order may be another score or another place on the map.
    return None if all(any(character.isdigit() for character in item[0]) for item in x) else True
