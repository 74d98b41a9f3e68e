"""From a labelled run to a policy with a bound on the error among answered questions."""

from asktwice.evals.calibration.calibrate import calibrate

__all__ = ["calibrate"]
