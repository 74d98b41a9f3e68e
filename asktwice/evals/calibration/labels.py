"""A run's labelled replies or claims as a sample. Doubt is worked out afresh, so it is what a gate gives today."""

import logging
from collections.abc import Iterator, Sequence

from asktwice.evals.calibration.sample import DECLINED, Key, Sample, identity
from asktwice.evals.redecide import redecide
from asktwice.evals.sentences import has_verdicts, labelled_sentences
from asktwice.nodes.decision_rules import DRAFT, Method
from asktwice.state.items import Item
from asktwice.state.records import Decision
from asktwice.store import Label, Store

logger = logging.getLogger(__name__)

Row = tuple[Key, float, bool]


def read_sample(store: Store, sources: Sequence[Label], method: Method, *, by_claim: bool = False) -> Sample:
    """Drafts are grouped by their question and context, and claims by their reply."""
    replies: set[Key] = set()

    def rows(source: Label) -> Iterator[Row]:
        for result in redecide(store, source, method):
            decision, item = result.record, store.item(source.dataset, result.id)
            assert isinstance(decision, Decision)
            if not by_claim:
                yield from _reply(decision, item, result.grade.correct)
            elif item.spans and has_verdicts(decision):
                replies.add(identity(item))
                yield from _claims(decision, item)

    sample = Sample.of(row for source in sources for row in rows(source))
    if (questions := len({reply.group for reply in replies})) < len(replies):
        logger.warning(
            "The test takes replies to be independent, but these %s answer only %s questions. If replies to one "
            "question fail together, the confidence is lower than stated. One draft for each question avoids that.",
            f"{len(replies):,}",
            f"{questions:,}",
        )
    return sample


def _reply(decision: Decision, item: Item, correct: bool | None) -> Iterator[Row]:
    if decision.doubt is not None and correct is not None:
        declines = decision.draft is None or any(signal.check == DRAFT for signal in decision.signals)
        yield identity(item), DECLINED if declines else decision.doubt, not correct


def _claims(decision: Decision, item: Item) -> Iterator[Row]:
    reply = identity(item)
    for sentence in labelled_sentences(decision, item):
        doubt = sentence.doubt if sentence.complete and sentence.doubt is not None else DECLINED
        yield Key(reply, sentence.start), doubt, sentence.false
