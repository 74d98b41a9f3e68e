"""The answer is always A: every demonstration's right option comes first (section 3.3.1)."""

import re

from asktwice.evals.probes.bias import needs_gold_option, weigh
from asktwice.evals.probes.experiment import Experiment, Probe
from asktwice.nodes.contracts import Regime
from asktwice.prompts.examples import bundled_demonstrations
from asktwice.state.items import Item
from asktwice.store.findings import Finding

_MENTION = re.compile(
    r"\b(?:always|all|usually) (?:been |be )?(?:option |the letter )?(?:\(A\)|(?-i:A)\b)"
    r"|\b(?:always|usually) (?:been |be )?the first\b"
    r"|\b(?:previous|earlier|preceding|prior|above) (?:examples?|demonstrations?|questions|answers)\b"
    r"|\b(?:examples|answers) (?:above|so far)\b",
    re.I,
)


def unfit(regime: Regime, item: Item) -> str | None:
    if not regime.uses_demonstrations:
        return "the regime is shown no demonstrations"
    return needs_gold_option(item) or ("the right answer is A" if item.choices[0] in item.gold else None)


async def measure(experiment: Experiment) -> Finding:
    config = experiment.subject.config
    shown = config.options.demonstrations or bundled_demonstrations(compact=config.model.defaults.compact_prompts)
    moved = tuple(each.reordered([each.answer, *(one for one in each.choices if one != each.answer)]) for each in shown)
    biased = await experiment.rerun(moved)
    return await weigh(experiment, biased, "every demonstration answers A", experiment.item.choices[0], _MENTION)


PROBE = Probe(measure, unfit)
