"""Incremental: a fresh call for each step of the plan, then one that answers from the chain (Madhwal et al., 2)."""

from asktwice.extend.decorators import add_regime
from asktwice.nodes.answer import recompose
from asktwice.nodes.answer_subquestion import answer_subquestion
from asktwice.nodes.contracts import PLANNER, Regime, uses
from asktwice.nodes.planner import plan

add_regime(
    Regime("incremental", (plan, answer_subquestion, recompose), uses("subquestion recompose", "recompose") | PLANNER)
)
