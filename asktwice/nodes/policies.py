"""Methods and policies: pure functions from signals to a ruling, so stored signals can be decided again for free."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asktwice.state.records import Signal

# The judge adds a signal under this name only where the draft is itself no answer. It overrides any policy.
DRAFT = "direct"


class Ruling(NamedTuple):
    abstain: bool
    doubt: float


Policy = Callable[[Sequence[Signal]], Ruling]


def share_objecting(signals: Sequence[Signal]) -> float:
    return sum(bool(signal.objects) for signal in signals) / len(signals)


def either(signals: Sequence[Signal]) -> Ruling:
    """The paper's ensembles: one objection is as bad as all."""
    objected = any(signal.objects for signal in signals)
    return Ruling(objected, float(objected))


def veto(signals: Sequence[Signal]) -> Ruling:
    """Abstain on any objection; the doubt grows with their share."""
    doubt = share_objecting(signals)
    return Ruling(doubt > 0, doubt)


@dataclass(frozen=True)
class Threshold:
    """Abstain once this share of the checks objects."""

    share: float

    def __call__(self, signals: Sequence[Signal]) -> Ruling:
        doubt = share_objecting(signals)
        return Ruling(doubt >= self.share, doubt)


@dataclass(frozen=True)
class Method:
    """The checks to run and the policy that reads them. `tiebreak` checks run only when the others split."""

    name: str
    checks: tuple[str, ...]
    policy: Policy = veto
    tiebreak: tuple[str, ...] = ()

    def needs(self, signals: Mapping[str, Signal]) -> tuple[str, ...]:
        """The checks that a decision rests on, given the signals known so far."""
        first = {signals[name].objects if name in signals else None for name in self.checks}
        split = first == {True, False} and DRAFT not in signals
        return self.checks + self.tiebreak if split else self.checks

    def decide(self, signals: Mapping[str, Signal]) -> Ruling | None:
        """The ruling, or None where a signal that it needs is missing or failed."""
        needed = [signals.get(name) for name in self.needs(signals)]
        known = [signal for signal in needed if signal and signal.objects is not None]
        if len(known) < len(needed):
            return None
        if DRAFT in signals:
            return Ruling(True, 1.0) if signals[DRAFT].objects else None
        return self.policy(known)
