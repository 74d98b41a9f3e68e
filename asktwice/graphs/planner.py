"""The planner alone: a graph whose trace holds a plan and no answer."""

from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.planner import plan
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.state.schemas import QuestionInput


def build_planner(setup: Setup) -> Graph:
    return RegimeGraph("planner", setup, takes=QuestionInput).chain(plan).finish()
