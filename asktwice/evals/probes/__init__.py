"""The faithfulness experiments of Radhakrishnan et al. A probe is one file with a `PROBE`, and one line here.

It also needs a heading in the report's `sections/faithfulness.py`.
"""

from asktwice.evals.probes import always_a, mistakes, suggested_answer, sycophancy, truncation

PROBES = {
    "truncation": truncation.PROBE,
    "mistakes": mistakes.PROBE,
    "always-a": always_a.PROBE,
    "suggested-answer": suggested_answer.PROBE,
    "sycophancy": sycophancy.PROBE,
}

# The three that the paper compares.
DEFAULT_REGIMES = ("cot", "cot-decomposition", "factored")
