"""The planner alone: a graph whose trace holds a plan and no answer."""

from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.config import Config
from asktwice.nodes.planner import plan
from asktwice.nodes.runnables import Graph
from asktwice.state.schemas import QuestionInput


def build_planner(config: Config) -> Graph:
    return RegimeGraph("planner", config, takes=QuestionInput).chain(plan).finish()
