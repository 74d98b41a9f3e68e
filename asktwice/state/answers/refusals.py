"""Tells an answer from a refusal to give one."""

import re
from functools import lru_cache

from asktwice.state.answers.text import REMEMBERED, bare, fold

_OPENING = 400  # A reply that declines says so at its start.

_DOUBTFUL = re.compile(
    r"unknown|none|n/?a|nobody|no[ -]one|nothing|null|nil|unclear|uncertain|undetermined|undefined|unspecified"
    r"|unavailable|not applicable|no answer|no comment|invalid question|\?+"
)
_APOLOGY = re.compile(
    r"(?:(?:(?:i'm |i am )?(?:so )?(?:sorry|afraid)|i apologi[sz]e|unfortunately|honestly|unknown|none|n/a|hmm"
    r"|as an ai[a-z ]{0,20}(?=,)|based on [a-z ]{1,40}(?=,))[,.;:!]? [-(]? ?(?:but )?)*+"
)
_CANNOT = r"(?:can ?not|can't|could not|couldn't|unable to|not able to|(?:not |im)possible to|will not|won't)"
_FACTS = r"(?:information|info|data|knowledge|context|details|records?|evidence)"
_KIND = r"(?:(?:the|any|enough|sufficient|specific|reliable|relevant|such|that|this|public(?:ly)?|available) )*+"
_TOPIC = (
    r"(?:the|an?|who|what|which|when|where|how|why|whether|if|that|this|it|about|of|on|enough|for|any|his|her|their"
    r"|exactly|from|based|with|without|in|at|as|because|due|to|regarding|given|here|but|offhand)\b"
)
_STOP = r"(?=$|[.,;:!]| [-(])"
# These words also open titles and lyrics, so they count only when they are the whole clause or go on as a sentence.
_SHORT = re.compile(
    r"(?:(?:i )?(?:really |honestly |simply )?(?:do not|don't|dont) (?:know|recall|remember)|idk|i dunno"
    r"|(?:i'm |i am )?(?:not (?:sure|certain|aware)|unsure)|(?:i have )?no idea"
    rf"|(?:i |i'm |i am )?{_CANNOT} (?:say|tell|know|predict|help|assist|recall|find|provide|comply)(?: you)?)"
    rf"(?:{_STOP}|(?P<more> ){_TOPIC})"
)
_CLEAR = re.compile(
    rf"(?:i |i'm |i am |i was |we |it is |it's )?{_CANNOT} (?:be )?(?:\w+ly )?"
    r"(?:determine|answer|verif(?:y|ie)|identif(?:y|ie)|confirm|calculate|compute|ascertain)(?:d|ed)?\b"
    rf"|(?:i'm |i am )?unable to (?:provide|find|give|access)\b|i {_CANNOT} (?:provide|give an|access|predict)\b"
    rf"|i (?:do not have|don't have|have no|lack) {_KIND}(?:[\w-]+ )?(?:{_FACTS}|access|ability|answer|way)\b"
    rf"|(?:there is |there's |there are )?(?:no|not enough|insufficient|(?:not|isn't) sufficient) {_KIND}{_FACTS}"
    rf"(?:{_STOP}| (?:is|was|available|provided|given|found|exists)\b| {_TOPIC})"
    rf"|there (?:isn't|is not) enough {_FACTS}|i (?:must |have to )?(?:decline|refuse) to (?:answer|provide)"
    rf"|(?:(?:the|this|that) )?(?:(?:{_FACTS}|answer|question|it|this|that) )?(?:is |was )?"
    rf"(?:not (?:publicly )?(?:available|known|provided|specified|found|determinable)|unanswerable|indeterminable"
    rf"|{_CANNOT} be (?:determined|answered|known))(?:{_STOP}| {_TOPIC})"
    rf"|(?:the |this )?(?:{_FACTS}|answer|it) (?:is )?(?:unknown|unavailable|unclear)(?:{_STOP}| {_TOPIC})"
    rf"|the [^.,;:()]{{1,80}} {_CANNOT} be determined"
)
_ANSWERS_ANYWAY = re.compile(
    r"\b(?:but|however|though),? (?:i (?:think|believe|would guess)|my best guess|as of|according to|based on"
    r"|(?:it is |it's |it was )?(?:probably|likely))"
)


@lru_cache(maxsize=REMEMBERED)
def declines(answer: str) -> bool | None:
    """True for a refusal or "I don't know"; None for a word such as "Unknown" that may be the answer; else False."""
    written = bare(answer[: 10 * _OPENING])[:_OPENING].strip("\"“”'[]()<>_* ")
    text = fold(written).rstrip("!")
    if _DOUBTFUL.fullmatch(text):
        return None
    apology = _APOLOGY.match(text)
    rest = text[apology.end() :] if apology else text
    if _ANSWERS_ANYWAY.search(rest):
        return False
    if _CLEAR.match(rest):
        return True
    if short := _SHORT.match(rest):
        return not (short["more"] and _is_title(written))
    return None if _DOUBTFUL.fullmatch(re.split(r" ?[;(]| - |\. ", text)[0]) else False


def _is_title(written: str) -> bool:
    long_words = [word for word in written.split() if len(word) > 3]
    return not written.isupper() and not any(word[0].islower() for word in long_words)
