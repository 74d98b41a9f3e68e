"""Turns a draft's sentences into questions, in one call, and ties each question to its span."""

from collections.abc import Sequence

from asktwice.claims import Fact, divide, stated_up_to, unfair
from asktwice.claims.terms import read_terms
from asktwice.nodes.asker import Asker
from asktwice.nodes.replies import Unreadable
from asktwice.nodes.replies.facts import read_facts
from asktwice.state.claims import Claim

# How much of the text before a sentence is shown with it, so that its "he" can be named.
LEAD_CHARS = 300


async def write_questions(asker: Asker, sentences: Sequence[Claim]) -> list[tuple[Claim, Fact | None]]:
    """The claims in order. A sentence with no checkable fact gives none, and one with no fair question has no fact."""
    # For each sentence that is settled, its facts by where their answers end.
    settled: dict[int, dict[int, Fact]] = {}
    complained = False

    def read(reply: str) -> None:
        nonlocal complained
        try:
            faults = _take(read_facts(reply), sentences, settled)
        except Unreadable:
            if not settled:
                raise
            return
        faults |= {n: "is missing" for n in range(1, len(sentences) + 1) if n not in settled and n not in faults}
        if faults and not complained:
            complained = True
            listed = "; ".join(f"the question on {number} {fault}" for number, fault in sorted(faults.items()))
            raise Unreadable(listed.capitalize(), "Write the lines for those sentences again, and no others.")

    numbered = _numbered(asker.task.draft, sentences)
    await asker.consult("questions", read, asker.config.planner, sentences=numbered, count=str(len(sentences)))
    claims: list[tuple[Claim, Fact | None]] = []
    for number, sentence in enumerate(sentences, 1):
        if facts := settled.get(number):
            claims += zip(divide(sentence, sorted(facts)), map(facts.get, sorted(facts)), strict=True)
        elif facts is None:
            claims.append((sentence, None))
    return claims


def _take(
    written: dict[int, list[Fact]], sentences: Sequence[Claim], settled: dict[int, dict[int, Fact]]
) -> dict[int, str]:
    """Add the fair facts to `settled`, and return what is wrong with the others, by sentence."""
    faults = {}
    for number, facts in written.items():
        if not facts:
            settled.setdefault(number, {})
        for fact in facts:
            home, end = _home(fact, number, sentences)
            if fault := "has an answer that is not in the sentence" if end is None else unfair(fact):
                faults[home] = fault
            else:
                settled.setdefault(home, {}).setdefault(end or 0, fact)
    return {number: fault for number, fault in faults.items() if 1 <= number <= len(sentences)}


def _home(fact: Fact, number: int, sentences: Sequence[Claim]) -> tuple[int, int | None]:
    """A model may number its questions and not the sentences. Then the sentence nearest in words has the answer."""
    if 1 <= number <= len(sentences) and (end := stated_up_to(fact.answer, sentences[number - 1].text)):
        return number, end
    asked = read_terms(fact.question).keys
    nearest = max(range(len(sentences)), key=lambda at: len(asked & read_terms(sentences[at].text).keys))
    end = stated_up_to(fact.answer, sentences[nearest].text)
    return nearest + 1 if end else number, end


def _numbered(draft: str, sentences: Sequence[Claim]) -> str:
    lines, done = [], 0
    for number, sentence in enumerate(sentences, 1):
        lead = " ".join(draft[max(done, sentence.start - LEAD_CHARS) : sentence.start].split())
        lines += [f"({lead})"] * any(map(str.isalpha, lead))
        lines.append(f"{number}. {' '.join(sentence.text.split())}")
        done = sentence.end
    return "\n".join(lines)
