"""How much doubt a method may accept and still keep to a target on its errors."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from asktwice.evals.calibration.bound import CONFIDENCE, Split
from asktwice.evals.calibration.sample import DECLINED, Sample
from asktwice.nodes.decision_rules import DRAFT

# In hindsight, almost any method keeps to a target by answering a lucky few. Under this share, that does not count.
FEWEST = 0.05


class Limit(NamedTuple):
    """`doubt` is the limit that `calibrate` gives, or else the best in hindsight, or None where there is neither.

    `observed` is a share of all `n` rows, and `tested` one of the test's. `trial` is the test's answers and errors.
    """

    doubt: float | None
    n: int
    observed: float
    tested: float
    trial: tuple[int, int] | None

    @classmethod
    def of(cls, sample: Sample, target: float) -> Self:
        order = np.argsort(sample.doubt)
        doubt, answered = sample.doubt[order], np.arange(1, len(sample) + 1)
        # A threshold cannot part questions of equal doubt.
        possible = (doubt != np.append(doubt[1:], np.nan)) & (doubt != DECLINED)
        most = int(answered[possible & (sample.wrong[order].cumsum() / answered <= target)].max(initial=0))
        split = Split.of(sample, seed=0)
        if (tested := split.limit(target, CONFIDENCE)) is None:
            return cls(
                float(doubt[most - 1]) if most >= FEWEST * len(sample) else None,
                len(sample),
                most / len(sample),
                0.0,
                None,
            )
        trial = split.testing.under(tested)
        return cls(tested, len(sample), most / len(sample), trial[0] / len(split.testing), trial)

    @property
    def basis(self) -> str | None:
        return "tested" if self.trial else None if self.doubt is None else "observed"


def decided_at(rows: pd.DataFrame, limit: float) -> pd.DataFrame:
    """A method's rows as a policy with this limit decides them. A draft that declines is never given."""
    declined = rows["answer"].isna() | rows["signals"].map(lambda signals: DRAFT in signals).astype(bool)
    status = np.where(declined | (rows["doubt"] > limit), "abstained", "answered")
    return rows.assign(status=rows["status"].where(rows["status"] == "error", status))


def threshold_above(rows: pd.DataFrame, limit: float) -> float:
    """The shortest `threshold` setting that answers the same rows. A gate withholds a doubt that reaches it."""
    above = rows["doubt"][rows["doubt"] > limit]
    following = float(above.min()) if len(above) else 1.0
    middles = (round((limit + following) / 2, digits) for digits in range(1, 18))
    return next((middle for middle in middles if limit < middle < following), following)
