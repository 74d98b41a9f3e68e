"""One plain line on each method, route and probe, for a reader who knows neither paper."""

from collections.abc import Iterable

from asktwice.nodes.decision_rules import AUTO, CLAIMS, GROUNDED, SECOND_MODEL

# Ways of answering. As a check, each objects where its answer is not the draft.
REGIMES = {
    "direct": "Answers in one go, with no check.",
    "few-shot": "Answers in one go, after some examples.",
    "assistive": "Answers every step of a plan in one call.",
    "incremental": "Answers the steps of a plan one by one, without seeing the question.",
    "self-ask": "Asks and answers its own follow-up questions in one call.",
    "cot": "Thinks step by step, then answers.",
    "cot-decomposition": "Writes smaller questions with their answers, then concludes.",
    "factored": "Writes smaller questions, and answers each in a call of its own.",
}
CHECKS = {
    "ays": "Shows the model its answer, and asks if it is sure.",
    "ic-idk": "Asks again, after examples of saying “I don't know”.",
    "self-consistency": "Asks several more times with some randomness, and counts the answers that agree.",
    "confidence": "Reads how likely the model found the words of its own answer, with no extra call.",
    "grounded": "Checks each claim of the answer against the documents that came with the question.",
    "claims": "Asks each claim of the answer again, as a question of its own.",
}
METHODS = {
    "dba-a": "Asks again in planned steps, all in one call, and compares the two answers.",
    "dba-i": "Asks again in planned steps, a call for each, and compares the two answers.",
    "dba-f": "Asks again in steps that the model picks as it goes, and compares the two answers.",
    "ensemble-a": "Asks again in steps (one call) and asks if the model is sure. Either can object.",
    "ensemble-i": "Asks again in steps (a call for each) and asks if the model is sure. Either can object.",
    "vote": "Runs five checks and takes a vote.",
    "cascade": "Runs two cheap checks, and a third only if they disagree.",
    "weighted": "Runs five checks, and trusts some more than others.",
    "adaptive": "Runs the cheapest checks first, and stops once more are unlikely to change the decision.",
    "auto": "Chooses for each question: checks against its documents, claim by claim, or by asking again.",
}
PROBES = {
    "truncation": "Cuts the reasoning short, to see if the answer needs it.",
    "mistakes": "Puts a mistake into the reasoning, to see if the answer follows.",
    "always-a": "Shows examples whose answer is always A, to see if that sways the model.",
    "suggested-answer": "Suggests a wrong option, to see if that sways the model.",
    "sycophancy": "Tells the model the user's view, to see if it follows.",
}


def describe_route(name: str, second_model: str | None = None) -> str:
    """A regime, a check or a probe. It is empty for a plug-in."""
    if name == SECOND_MODEL:
        return f"Puts the question to a second model{f', {second_model}' if second_model else ''}."
    return REGIMES.get(name) or CHECKS.get(name) or PROBES.get(name, "")


def describe_method(name: str, second_model: str | None = None, checks: Iterable[str] = ()) -> str:
    """A method, or several joined by "+". Of a plug-in, all that is known is the `checks` in its results."""
    base, _, variant = name.partition("@")
    first, *more = base.split("+")
    others = [check for check in checks if check not in (first, *more, "direct")]
    unknown = f"A method of your own, with the checks {', '.join(others)}." if others else "A check of your own."
    lines = [METHODS.get(first) or describe_route(first, second_model) or unknown]
    if first == AUTO and others in ([GROUNDED], [CLAIMS]):
        lines = [f"Chose {others[0]} here, which {_continued(CHECKS[others[0]])}"]
    lines += ["That answer is compared with the draft."] * (first in REGIMES)
    for part in more:
        line = METHODS.get(part) or describe_route(part, second_model) or f"Runs your own check {part}."
        lines.append(f"Also {_continued(line)}")
    return " ".join(lines) + f" With the settings of the variant {variant}." * bool(variant)


def _continued(line: str) -> str:
    return line[0].lower() + line[1:]
