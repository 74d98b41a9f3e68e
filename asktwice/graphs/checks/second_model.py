"""Object when another model's direct answer is another answer."""

from asktwice.extend import check
from asktwice.extend.functions import disagreement
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.asker import Asker
from asktwice.nodes.contracts import Regime, uses
from asktwice.nodes.decision_rules import SECOND_MODEL


async def answer(asker: Asker) -> None:
    await settle(asker, await asker.ask("direct", answer_reader(asker), model=asker.config.second_model))


check(SECOND_MODEL, route=Regime(SECOND_MODEL, (answer,), uses("direct", "second_model"), reasons=False))(disagreement)
