import pytest

from asktwice import build_regime
from tests.support import QUESTION, FakeModel, Script

SAMPLES = ["Cork", "Dublin", "Sligo", "Limerick", "Ennis"]


def best(scorer=None, samples=SAMPLES, **replies):
    script = Script(replies={"direct": list(samples), **replies})
    graph = build_regime("direct", FakeModel(script=script), sampling="faithfulness", scorer=scorer)
    return graph.invoke({"question": QUESTION})["trace"], script


async def longest(prompt, sample):
    return len(sample)


@pytest.mark.parametrize("scorer", [lambda prompt, sample: len(sample) * (QUESTION in prompt), longest])
def test_the_preset_draws_five_samples_and_a_callable_picks_one(scorer):
    trace, script = best(scorer)
    assert trace["answer"] == "Limerick"
    assert [seen.settings for seen in script.seen] == [{"temperature": 0.8, "top_p": 0.95}] * 5
    assert not any(call["greedy"] for call in trace["calls"])


def test_a_model_can_rank_the_samples():
    ranker = Script(replies={"rank": lambda seen: f"best: {seen.last.partition(':' + chr(10) + 'Sligo')[0][-1]}"})
    trace, _ = best(FakeModel(script=ranker))
    assert (trace["answer"], len(trace["calls"]), ranker.seen[0].settings["temperature"]) == ("Sligo", 6, 0)


def test_samples_that_are_all_the_same_need_no_ranking():
    assert best(samples=["Cork"])[1].asked("rank") == []


def test_a_scorer_that_fails_fails_the_trace():
    assert "ZeroDivisionError" in best(lambda prompt, sample: 1 / 0)[0]["error"]
    assert "could not be read" in best(rank="best: 9")[0]["error"]
