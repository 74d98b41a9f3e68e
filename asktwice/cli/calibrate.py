"""`asktwice calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from asktwice.cli import options
from asktwice.printable import printable


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run with gold answers or labels.")],
    max_error: Annotated[float, typer.Option(metavar="SHARE", help="The share of given answers that may be wrong.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the policy.")] = Path("policy.json"),
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, if the run has several.")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="Any method whose checks the run holds.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this dataset; repeat it. Default: all.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="How sure the bound must be.")] = 0.9,
    seed: Annotated[int, typer.Option(metavar="N", help="Splits the questions into fitting and testing.")] = 0,
    plugin: options.Plugin = None,
    verbose: options.Verbose = False,
) -> None:
    """Write a policy for `ask --policy` that answers as much as a bound on its errors allows."""
    from asktwice.evals.calibration.calibrate import calibrate, percent

    policy = calibrate(
        folder,
        max_error=max_error,
        model=model,
        method=method,
        datasets=dataset or (),
        confidence=confidence,
        seed=seed,
        plugins=plugin or (),
    )
    policy.write(out)
    trial = policy.tested_on
    lines = [
        f"Wrote {out}, for {policy.method} on {policy.model}.",
        f"With {percent(confidence)} confidence, at most {percent(max_error)} of its answers are wrong, on questions "
        f"like those of {', '.join(policy.datasets)}.",
        f"It was fitted on {policy.fitted_on:,} questions and tested on {trial.questions:,} others. Of those it "
        f"answers {trial.answered:,} ({trial.answered / trial.questions:.0%}), {trial.wrong:,} of them wrongly.",
    ]
    if policy.imported:
        lines.append("These are imported outputs: the bound does not carry over to asktwice's own prompts and plans.")
    print(printable("\n".join(lines)))
