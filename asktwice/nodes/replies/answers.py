"""The bare answer in a reply: without thinking, labels, markup or an explanation."""

import json
import re
from itertools import takewhile
from typing import Any

import json_repair

from asktwice.errors import AskTwiceError

MAX_ANSWER_CHARS = 4_000
# Repairing JSON takes more than linear time, so it is tried on short, shallow text only. Valid JSON has no limit.
MAX_REPAIRED_CHARS = 4_000
MAX_REPAIRED_BRACKETS = 50

_THINK_TAG = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_LABEL = re.compile(r"(?:(?:so|therefore|thus),? )?(?:the |my )?(?:final |short |correct )?answer(?: is\b:?| ?:)", re.I)
_CLOSING_LABEL = re.compile(
    r"[.;,] (?:so |therefore,? |thus,? )?(?:the (?:final |correct )?answer is:?|(?:final )?answer:) ", re.I
)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_EXPLANATION = re.compile(
    r"(?i:\b(?:explanation|reasoning|reason|note) ?:)"
    r"|(?:, | \(| [-–—] | ?—)(?:because|since|as it|which is|which was|it) "
    r"|(?<=\S) because (?=[a-z])"
)
_SENTENCE_END = re.compile(r"(?<=[\w)\"”'%])\. (?=[A-Z])")
_OPENER = re.compile(r"(?:It|Its|He|His|She|Her|They|This|That|The|There|However|Although|Because|I)\b")
_SHORT_FORM = re.compile(r"(?:\b[A-Za-z]|\b(?:[JSDM]r|[SMF]t|Mrs|Ms|Inc|Ltd|Co|Corp|Bros|Prof|Gen|Capt|Rev|vs|Vol))$")
_KEEPS_ITS_STOP = re.compile(r"(?:\.\w|\b(?:Jr|Sr|Inc|Ltd|Co|Corp|Bros)|\.\.)\.$")
_COPULA = re.compile(r" (?:is|are|was|were)( born| located| founded| written| called| named)?(?: in| on| at| by)? ")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|unsure|unknown)\b|n['’]t\b")
_TAKES_A_CLAUSE = re.compile(r"(?i) or |^(?:why|is|are|was|were|do|does|did|can|could)\b")


class Unreadable(AskTwiceError):
    """A reply is not in the form asked for. The message is worded for the model, which gets one more try."""


def without_thinking(reply: str) -> str | None:
    """What a reply says outside its thinking tags. None if a tag is still open, which means it was cut off."""
    said: list[str] = []
    start, thinking = 0, False
    for tag in _THINK_TAG.finditer(reply):
        if tag[1] and not thinking:  # Some chat templates write the opening tag themselves.
            said.clear()
        elif not thinking:
            said.append(reply[start : tag.start()])
        start, thinking = tag.end(), not tag[1]
    return None if thinking else "".join([*said, reply[start:]]).strip()


def plain_lines(reply: str) -> list[str]:
    """The lines that say something, without code fences, emphasis or heading marks."""
    lines = (
        " ".join(re.sub(r"\*\*|`|</?answer>|^#{1,6} ", "", line).split())
        for line in reply.splitlines()
        if not line.lstrip().startswith("```") or line.count("```") > 1
    )
    return [line for line in lines if line]


def find_json(reply: str) -> dict[str, Any] | None:
    """The JSON object in a reply, whatever prose or fence is around it. Numbers stay as they were written."""
    opening = re.search(r"""\{\s*+(?:["'“]|\w++\s*+:)""", reply)
    end = reply.rfind("}") + 1
    if not opening or end < opening.end():
        return None
    try:
        try:
            found = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode(reply, opening.start())[0]
        except ValueError:
            text = reply[opening.start() : end]
            small = len(text) <= MAX_REPAIRED_CHARS and sum(map(text.count, "{[(")) <= MAX_REPAIRED_BRACKETS
            found = json_repair.loads(text) if small else None
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def read_answer(reply: str, question: str = "") -> str:
    """With the question, an answer that comes in a sentence is cut down to the part in bold, or to what is new."""
    fields = find_json(reply) or {}
    named = [value for key, value in fields.items() if re.fullmatch(r"(?i)(final[ _]?)?answer", key)]
    answer = _json_text(named[-1]) if named else _bare(_answer_line(plain_lines(reply)))
    if question and not named:
        answer = _in_bold(answer, reply, question) or _without_echo(answer, question)
    if fields and not named and answer.startswith("{"):
        raise Unreadable("That JSON has no answer in it. Reply with the answer alone.")
    if not answer or not any(char.isalnum() or char not in " .,:;!?-–—*_\"'…" for char in answer):
        raise Unreadable("There is no answer in that. Reply with the answer alone.")
    if len(answer) > MAX_ANSWER_CHARS:
        raise Unreadable("That is too long for an answer. Reply with a few words.")
    return answer


def _in_bold(answer: str, reply: str, question: str) -> str | None:
    """The one part of the answer's sentence that is in bold. Of several, those that the question gave do not count."""
    spans = {_bare(span) for span in re.findall(r"\*\*([^*\n]{1,200})\*\*", reply)[:20]}
    spans = {span for span in spans if span and span in answer}
    # A sentence that only rearranges the question can still answer it: "The **Main** flows through Frankfurt am Main".
    if " or " not in question and (len(spans) > 1 or _stems(answer) - _stems(question)):
        spans = {span for span in spans if not _stems(span) <= _stems(question)}
    if len(spans) != 1 or ";" in answer:
        return None
    before, span, _ = answer.partition(spans.pop())
    return None if _NEGATION.search(before) and not _NEGATION.search(question) else span


def _without_echo(answer: str, question: str) -> str:
    """What is new in "The author of Dracula is Bram Stoker", a sentence whose other half repeats the question."""
    copula = _COPULA.search(answer)
    if not copula or _TAKES_A_CLAUSE.search(question) or re.match(r"(?i)not |no ", answer[copula.end() :]):
        return answer
    asked = _stems(question)
    left, right = answer[: copula.start()], answer[copula.end() :]
    if _stems(right) - asked and (_stems(left) <= asked or _stems(copula[1] or "") & asked):
        return right
    return left if _stems(left) - asked and len(_stems(right)) > 1 and _stems(right) <= asked else answer


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w+", text.casefold())} - {"the", "a", "an", "of"}


def _json_text(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(str(each) for each in value)
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value or "").strip()


def _answer_line(lines: list[str]) -> str:
    """The line under the last answer label, or else the first. A bulleted list becomes "A; B"."""
    for at in reversed(range(len(lines))):
        if label := _LABEL.match(lines[at]) or _CLOSING_LABEL.search(lines[at]):
            lines = [lines[at][label.end() :].strip(), *lines[at + 1 :]]
            break
    lines = [line for line in lines if line and not line.endswith(":")]
    if items := [line.partition(" ")[2] for line in takewhile(_BULLET.match, lines)]:
        return "; ".join(item.rstrip(".") for item in items) if len(items) > 1 or lines[0][0] in "-*•" else lines[0]
    return lines[0] if lines else ""


def _bare(line: str) -> str:
    line = re.sub(r"^A: ", "", line)
    if (explanation := _EXPLANATION.search(line)) and explanation.start():
        line = line[: explanation.start()]
    for end in _SENTENCE_END.finditer(line):
        before, after = line[max(0, end.start() - 6) : end.start()], line[end.end() : end.end() + 80]
        if not _SHORT_FORM.search(before) and (_OPENER.match(after) or len(after.split()) > 3):
            line = line[: end.start()]
            break
    line = line.strip(" ,;")
    if not _KEEPS_ITS_STOP.search(line):
        line = line.removesuffix(".")
    if len(line) > 2 and line[0] + line[-1] in ('""', "“”", "''", "**", "__") and line[0] not in line[1:-1]:
        line = line[1:-1].removesuffix(".")
    return line.strip()
