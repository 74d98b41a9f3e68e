"""Reduces an answer to the words that carry its meaning."""

import re
import unicodedata
from functools import lru_cache

MAX_CHARACTERS = 20_000
# One question's few answers are read many times over: by each rule, for each pair and under each method.
REMEMBERED = 128

_LABEL = re.compile(r"(?:(?:final )?answer\s*+:|the (?:final )?answer is\b:?)\s*+", re.IGNORECASE)
_EXPLANATION = re.compile(r"(?<=[\s;])(?:explanation|reasoning):", re.IGNORECASE)
_PLAIN = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "–": "-", "—": " - ", "⁄": "/", "♯": "#", "&": " and "}
    | {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ʻ": "'"}
)
_LATIN_ACCENT = re.compile(r"(?<=[a-zα-ω])[\u0300-\u036f]+")
_THOUSANDS = re.compile(r"(?<![\d,._])[1-9]\d{0,2}(?:[,_]\d{3})++(?!\d)")
_INITIALS = re.compile(r"(?<![\w.])(?:[a-z]\.)++[a-z]\b")
# Signs, decimal points and every symbol that is not plain punctuation count: C++ is not C, and -5 is not 5.
_TOKEN = re.compile(
    r"(?:(?<![\w)])-(?=[\d$€£]))?(?:(?<![\w.])\.(?=\d))?\w++(?:(?<=\d)[./:]\d++)*+(?:(?<=\w)[-*](?=$|[;,]))?"
    r"""|(?<!\S)-(?=[$€£])|[^\w\s.,;:!?'"()\[\]{}/*`«»。、¿¡-]"""
)
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
ORDINAL_WORDS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
_SPELLINGS = {word: str(value) for word, value in NUMBER_WORDS.items()} | {
    word: f"{value}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(value, 'th') }" for word, value in ORDINAL_WORDS.items()
}
_SPELLINGS |= {"saint": "st", "mount": "mt", "junior": "jr", "senior": "sr", "doctor": "dr", "versus": "vs"}


@lru_cache(maxsize=REMEMBERED)
def bare(answer: str) -> str:
    """The answer on one line, without emphasis, a label before it or a labelled explanation after it."""
    text = answer.replace("**", "").strip()
    if label := _LABEL.match(text):
        text = text[label.end() :]
    text, *explained = _EXPLANATION.split(text, maxsplit=1)
    return " ".join(text.split()).strip(" ;:" if explained else " ;")


@lru_cache(maxsize=REMEMBERED)
def fold(text: str) -> str:
    """Lower case, with no accents on Latin or Greek letters, typographic marks or thousands separators."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
    text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    return _THOUSANDS.sub(lambda found: re.sub("[,_]", "", found[0]), text).strip().rstrip(". ")


def words(folded: str) -> list[str]:
    """The words and symbols of a folded text, without articles, and with number words as digits."""
    found = _TOKEN.findall(_INITIALS.sub(lambda initials: initials[0].replace(".", ""), folded).replace("'", ""))
    if len(found) > 1 and found[0] in ("a", "an") and found[1].isalpha():
        del found[0]
    return [_SPELLINGS.get(word, word) for word in found if word != "the"] or found


def stem(word: str) -> str:
    """An English word without its commonest endings, so that "premiered" echoes "premiere"."""
    root = re.sub(r"(?:ing|ed|ers?|es|(?<!s)s|e|y|ies|ied)$", "", word)
    return root if len(root) > 3 and word.isalpha() else word.removesuffix("s") if len(word) > 3 else word
