"""What a reader must know before trusting any figure."""

from asktwice.evals.report.blocks import Prose, Section, count
from asktwice.evals.report.run import Run


def build(run: Run) -> Section:
    notices = []
    if run.pending > 0:
        notices.append(
            f"This run is not finished: it lacks {count(run.pending, 'result')}, so its figures may still change. "
            "The command that began it goes on from here."
        )
    if picked := sum(fair.left_out for fair in run.fair.values()):
        notices.append(
            f"{picked:,} of the labels {'is' if picked == 1 else 'are'} no part of a whole random sample, so the "
            "shares of wrong answers may be far from those of the rest."
        )
    if run.max_error is not None and not run.samples:
        lacking = "sample is labelled whole" if picked else "answer is graded"
        notices.append(f"No {lacking}, so no target can be checked.")
    return Section("Notices", [Prose(text, lead=True, warning=True) for text in notices])
