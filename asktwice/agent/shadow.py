"""Shadow mode: the reply goes out as it is, and its check runs behind it."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextvars import copy_context

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import var_child_runnable_config

from asktwice.agent.checking import event_of, unchecked
from asktwice.agent.drafts import Checker, Draft
from asktwice.agent.head_start import HeadStart
from asktwice.agent.turns import Turn
from asktwice.graphs.compiled import log_of
from asktwice.models.bridge import caller_blocks, on_background_loop
from asktwice.state.schemas import Data
from asktwice.store.backlog import admit, settle

BEHIND = "The check runs behind the reply."
DROPPED = "The check behind the reply was dropped."


async def check_behind(checker: Checker, messages: Sequence[BaseMessage], draft: Draft) -> Data:
    """Returns the reply's metadata at once, with the id that the turn will have in the log."""
    gate, dropped = checker.recorder.gate, event_of(messages, Turn(unchecked=DROPPED), draft.text)
    if not (place := admit("checks", checker.recorder)):
        await checker.recorder.note(dropped)
        return unchecked(DROPPED, id=dropped.id)

    async def check() -> None:
        # The host's run is over, and so may its event loop be, which its model's async client would be tied to.
        var_child_runnable_config.set(None)
        caller_blocks.set(True)
        try:
            await checker.handle(messages, draft, HeadStart(gate, dropped.id))
        except Exception as error:
            settle(place, error)
        settle(place)

    def account(_: Future[None]) -> None:
        if place.exception() and (log := log_of(gate)):
            log.add_event(dropped)

    place.add_done_callback(account)
    copy_context().run(on_background_loop, check())
    return unchecked(BEHIND, id=dropped.id)
