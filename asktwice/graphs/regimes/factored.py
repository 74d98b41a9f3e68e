"""Factored decomposition (Radhakrishnan et al., section 2.2).

The model lists subquestions. Those that hold no reference are answered, each in a context of its own. The model then
revises the list, until it has enough. The answer comes from the question and the collected pairs.

From given steps, the model lists its subquestions as before, and goes on by revising those that the steps leave open.
"""

from typing import Any

from langgraph.graph import StateGraph

from asktwice.extend.decorators import add_regime
from asktwice.graphs.regime import BEGIN
from asktwice.nodes.answer import conclude_from
from asktwice.nodes.answer_subquestion import answer_subquestion
from asktwice.nodes.asker import Asker
from asktwice.nodes.contracts import DEMONSTRATIONS, Regime, uses
from asktwice.nodes.subquestions import decompose, update_subquestions
from asktwice.state.records import Trace
from asktwice.state.schemas import Data


async def recompose(asker: Asker) -> None:
    await conclude_from(asker, "pairs")


def where_to_start(state: Data) -> str:
    return "recompose" if state["task"]["conclude"] else "decompose"


def any_given(state: Data) -> str:
    return "update_subquestions" if state["task"]["steps"] else "answer_subquestion"


def any_left(state: Data) -> str:
    going = state["agenda"].get("open") and not Trace.model_validate(state["trace"]).stopped
    return "answer_subquestion" if going else "recompose"


def wire(graph: StateGraph[Any, Any, Any, Any]) -> None:
    graph.add_conditional_edges(BEGIN, where_to_start, ["decompose", "recompose"])
    graph.add_conditional_edges("decompose", any_given, ["answer_subquestion", "update_subquestions"])
    graph.add_edge("answer_subquestion", "update_subquestions")
    graph.add_conditional_edges("update_subquestions", any_left, ["answer_subquestion", "recompose"])
    graph.set_finish_point("recompose")


USES = uses("decompose subquestion update conclude reword", "planner max_rounds max_subquestions") | DEMONSTRATIONS
add_regime(Regime("factored", (decompose, answer_subquestion, update_subquestions, recompose), USES, wire=wire))
