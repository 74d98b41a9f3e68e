"""`asktwice calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from asktwice.cli import options
from asktwice.printable import printable

if TYPE_CHECKING:
    from asktwice.state.policy import Policy


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run or a decision log, with gold answers or labels.")
    ],
    max_error: Annotated[float, typer.Option(metavar="SHARE", help="The share of given answers that may be wrong.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the policy.")] = Path("policy.json"),
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, if the run has several.")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="Any method whose checks the run holds.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this dataset; repeat it. Default: all.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="How sure the bound must be.")] = 0.9,
    seed: Annotated[int, typer.Option(metavar="N", help="Splits the questions into fitting and testing.")] = 0,
    bounds: Annotated[
        str, typer.Option(metavar="replies|claims", help="With claims, bound the false claims among those kept.")
    ] = "replies",
    plugin: options.Plugin = None,
    verbose: options.Verbose = False,
) -> None:
    """Write a policy for `ask --policy` that answers as much as a bound on its errors allows.

    A run of vote also serves --method cascade and weighted. Several datasets give a bound for their mix.

    It exits with 2 if there are too few labels, and with 1 if the bound cannot be shown.
    """
    from asktwice.evals.calibration.calibrate import calibrate
    from asktwice.state.policy import AMONG

    policy = calibrate(
        folder,
        max_error=max_error,
        model=model,
        method=method,
        datasets=dataset or (),
        confidence=confidence,
        seed=seed,
        plugins=plugin or (),
        bounds=cast(Any, bounds.lower()),
    )
    policy.write(out)
    lines = [f"Wrote {out}, for {policy.method} on {policy.model or 'any model'}.", *_promise(policy)]
    if AMONG in policy.conditions:
        lines.append(
            f"The bound is on turns that go to {' or '.join(policy.methods)}. Any other keeps its method's own rule."
        )
    if policy.imported:
        lines.append("These are imported outputs: the bound does not carry over to asktwice's own prompts and plans.")
    print(printable("\n".join(lines)))


def _promise(policy: "Policy") -> list[str]:
    from asktwice.evals.calibration.calibrate import percent

    trial, like = policy.tested_on, f"like those of {', '.join(policy.datasets)}"
    bound = f"With {percent(policy.confidence)} confidence, at most {percent(policy.max_error)}"
    tested = f"and tested on {trial.questions:,} others. Of those it"
    kept = f"{trial.answered:,} ({trial.answered / trial.questions:.0%}), {trial.wrong:,} of them"
    if policy.bounds == "claims":
        return [
            f"{bound} of the claims that it keeps are false, in drafts {like}.",
            f"It was fitted on {policy.fitted_on:,} claims {tested} keeps {kept} false.",
            "To cut the other claims from a reply, use it with --doubted trim.",
        ]
    return [
        f"{bound} of its answers are wrong, on questions {like}.",
        f"It was fitted on {policy.fitted_on:,} drafts {tested} answers {kept} wrongly.",
    ]
