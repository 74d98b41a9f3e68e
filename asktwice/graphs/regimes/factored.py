"""Factored decomposition (Radhakrishnan et al., section 2.2).

The model lists subquestions. Those that hold no reference are answered, each in a context of its own. The model then
revises the list, until it has enough. The answer comes from the question and the collected pairs.
"""

from asktwice.graphs.regime import BEGIN, Regime, RegimeGraph
from asktwice.nodes.answer import conclude_from
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph
from asktwice.nodes.subquestions import answer_subquestion, decompose, update_subquestions
from asktwice.state.records import Trace
from asktwice.state.schemas import Data


async def recompose(asker: Asker) -> None:
    await conclude_from(asker, "pairs")


def where_to_start(state: Data) -> str:
    task = state["task"]
    return "recompose" if task["conclude"] else "update_subquestions" if task["steps"] else "decompose"


def any_left(state: Data) -> str:
    going = state["agenda"].get("open") and not Trace.model_validate(state["trace"]).stopped
    return "answer_subquestion" if going else "recompose"


def build(config: Config) -> Graph:
    graph = RegimeGraph("factored", config)
    for action in (decompose, answer_subquestion, update_subquestions, recompose):
        graph.add_action(action)
    graph.add_conditional_edges(BEGIN, where_to_start, ["decompose", "update_subquestions", "recompose"])
    graph.add_edge("decompose", "answer_subquestion")
    graph.add_edge("answer_subquestion", "update_subquestions")
    graph.add_conditional_edges("update_subquestions", any_left, ["answer_subquestion", "recompose"])
    graph.set_finish_point("recompose")
    return graph.finish()


REGIME = Regime(build, uses_demonstrations=True)
