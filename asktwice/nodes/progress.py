"""Progress events on LangGraph's `custom` stream. They hold no answer, nor a subquestion, which may quote one."""

from langgraph.config import get_stream_writer


def announce(stage: str, **details: str | int) -> None:
    get_stream_writer()({"asktwice": stage, **details})
