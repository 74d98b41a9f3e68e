import asyncio

import pytest
from langchain_core.tracers.context import collect_runs

from asktwice.graphs.flat import flat_gate
from asktwice.graphs.gate import compile_gate
from asktwice.graphs.methods import choose_method
from asktwice.nodes.config import Config
from tests.support import QUESTION, FakeModel, Script, unstamped
from tests.support.script import PLAN

METHODS = ["auto", "dba-f", "self-consistency", "vote+cot", "cascade", "adaptive", "confidence", "claims"]
DOWN = RuntimeError("down")
SCENES = {
    "agree": ({}, {}),
    "differ": ({"direct": "Lyon", "decomposed": "Paris"}, {}),
    "checks split": ({"replies": {"ays": "No", "ic-idk": "I don't know"}}, {}),
    "direct declines": ({"direct": "I don't know"}, {}),
    "direct fails": ({"replies": {"direct": DOWN}}, {}),
    "planner fails": ({"replies": {"plan": DOWN}}, {}),
    "a route fails": ({"replies": {"assistive": DOWN}}, {}),
    "plan": ({}, {"plan": PLAN}),
    "choices": ({"direct": "A", "decomposed": "B"}, {"choices": ["Cork", "Dublin"]}),
    "draft": ({}, {"draft": " Cork "}),
    "long draft": ({}, {"draft": "Bram Stoker wrote Dracula in 1897. He was born in Dublin. He died in London."}),
    "context": ({}, {"context": "Bram Stoker, who wrote Dracula, was born in Dublin."}),
}


def decide(build, method, script, **given):
    config = Config.read(FakeModel(script=script), retries=0)
    gate = build(config, choose_method(method, config))
    return unstamped(asyncio.run(gate.ainvoke({"question": QUESTION, **given}))["decision"])


@pytest.mark.parametrize("scene", SCENES)
def test_a_flat_gate_decides_as_the_graph_does(scene):
    script, given = SCENES[scene]
    for method in METHODS:
        flat, graph = (decide(build, method, Script(**script), **given) for build in (flat_gate, compile_gate))
        assert flat == graph, method


def test_its_branches_run_side_by_side():
    script = Script(delay=lambda seen: 0.3 if seen.purpose == "plan" else 0.02)
    decide(flat_gate, "ensemble-a", script)
    assert script.asked("ays")[0].ended < script.asked("plan")[0].ended


def test_a_tracer_shows_the_calls_under_the_gate():
    with collect_runs() as traced:
        decide(flat_gate, "dba-a", Script())
    (gate,) = traced.traced_runs
    assert {run.name for run in gate.child_runs} == {"asktwice:direct", "asktwice:plan", "asktwice:assistive"}
