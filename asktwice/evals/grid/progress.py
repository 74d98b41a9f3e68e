"""Counts what a run has done, and shows it on stderr."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from asktwice.state.records import Usage


@dataclass
class Tally:
    """One command's work, in questions, each counted once for each model.

    `kept` were finished before. `paid` counts the replies that were not in the store, grading included.
    `probes` counts one for each question, model, regime and probe, and `probes_done` those with a result.
    `stopped` says why the budget left some questions undone.
    """

    questions: int = 0
    kept: int = 0
    done: int = 0
    errors: int = 0
    probes: int = 0
    probes_done: int = 0
    first_error: str | None = None
    stopped: str | None = None
    paid: Usage = field(default_factory=Usage)

    def count_question(self, failures: Sequence[str], probes: int) -> None:
        self.probes_done += probes
        self.done += 1
        if failures:
            self.errors += 1
            self.first_error = self.first_error or failures[0]


class Bar(Progress):
    """Reads the tally whenever it is drawn, so the run never waits for the terminal."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        super().__init__(
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TextColumn(
                "rows, {task.fields[probes]}{task.fields[errors]:,} errors, {task.fields[tokens]:,} tokens, time left"
            ),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            refresh_per_second=2,
            speed_estimate_period=300,
            redirect_stdout=False,
        )
        self.add_task("", total=tally.questions, completed=tally.kept, errors=0, tokens=0, probes="")

    def get_renderables(self) -> Iterator[RenderableType]:
        tally = self._tally
        tokens = tally.paid.input_tokens + tally.paid.output_tokens
        probes = f"{tally.probes_done:,}/{tally.probes:,} probes, " if tally.probes else ""
        for task in self.task_ids:
            self.update(task, completed=tally.kept + tally.done, errors=tally.errors, tokens=tokens, probes=probes)
        yield from super().get_renderables()
