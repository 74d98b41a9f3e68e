import re
from itertools import permutations

import pytest

from asktwice import build_regime
from asktwice.evals.datasets import load
from asktwice.graphs.regimes import REGIMES
from asktwice.prompts.examples import Shown, bundled_demonstrations, bundled_idk_demonstrations
from tests.support import QUESTION, FakeModel, Script

ALL = bundled_demonstrations(compact=False)


@pytest.mark.parametrize("name", [name for name, regime in REGIMES.items() if regime.uses_demonstrations])
def test_every_few_shot_prompt_shows_the_same_14_questions(name):
    script = Script()
    build_regime(name, FakeModel(script=script)).invoke({"question": QUESTION, "choices": ["Cork", "Dublin"]})
    assert len(ALL) == 14
    for seen in script.seen:
        assert all(each.question in seen.text for each in ALL) != (seen.purpose == "subquestion")


def test_an_open_question_gets_demonstrations_with_no_options():
    script = Script()
    build_regime("cot", FakeModel(script=script)).invoke({"question": QUESTION})
    assert not any(re.search(r"\([A-D]\)|of these", seen.text) for seen in script.seen)


@pytest.mark.parametrize("source", ALL)
def test_options_can_come_in_any_order(source):
    before = Shown(source, multiple_choice=True)
    for choices in permutations(source.choices):
        moved = source.reordered(choices)
        shown = Shown(moved, multiple_choice=True)
        assert shown.answer in shown.question.splitlines()
        assert sorted(map(str, shown.pairs)) == sorted(map(str, before.pairs))
        assert [step.about for step in moved.steps if step.about] in ([], list(choices))
    assert not re.search(r"\([A-D]\)|[Oo]ption", str(source.steps))


def test_the_embedded_model_gets_a_small_subset():
    compact = bundled_demonstrations(compact=True)
    assert 2 <= len(compact) <= 4
    assert set(compact) < set(ALL)


def test_no_demonstration_is_in_an_evaluation_set(reference_data, release):
    ours = [each.question.casefold().rstrip("?") for each in (*ALL, *bundled_idk_demonstrations())]
    files = [*(reference_data / "benchmarks").glob("*/*"), *release.glob("data/processed/*/*")]
    texts = [file.read_bytes().decode(errors="ignore").casefold() for file in files]
    texts += [item.question.casefold() for name in ("example", "example-choices") for item in load(name).items]
    assert [question for question in ours if any(question in text for text in texts)] == []
