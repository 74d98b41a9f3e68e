"""`asktwice run`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asktwice.cli import options
from asktwice.cli.columns import AnswerIndex, Column, read_columns

if TYPE_CHECKING:
    from asktwice.evals.grid.dry_run import Estimate
    from asktwice.evals.grid.progress import Tally
    from asktwice.evals.grid.spec import Grid

Repeated = list[str] | None

PROBE_HELP = (
    "truncation, mistakes, always-a, suggested-answer or sycophancy. Each runs on every --regime; with none, on cot, "
    "cot-decomposition and factored."
)


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to keep the run in. The same command resumes.")],
    sources: Annotated[
        Repeated, typer.Argument(metavar="SOURCE...", help="A file of questions, a dataset's name, or NAME=FILE.")
    ] = None,
    grid: Annotated[Path | None, typer.Option(metavar="FILE", help="Settings in TOML. Flags override them.")] = None,
    model: Annotated[
        Repeated, typer.Option("--model", metavar="MODEL", help=f"Repeatable. {options.MODEL_HELP}")
    ] = None,
    method: Annotated[Repeated, typer.Option(metavar="NAME", help=f"Repeatable. {options.METHOD_HELP}")] = None,
    regime: Annotated[Repeated, typer.Option(metavar="NAME", help=f"Repeatable. {options.REGIME_HELP}")] = None,
    probe: Annotated[Repeated, typer.Option(metavar="NAME", help=f"Repeatable. {PROBE_HELP}")] = None,
    plugin: options.Plugin = None,
    judge: options.Judge = None,
    grader: options.Grader = None,
    variant: options.Variant = None,
    planner: options.Planner = None,
    second_model: options.SecondModel = None,
    scorer: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Who picks the best of N samples. Default: the model itself.")
    ] = None,
    verifier: options.Verifier = None,
    doubted: options.Doubted = None,
    max_claims: options.MaxClaims = None,
    column: Column = None,
    answer_index: AnswerIndex = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="A file's first N questions, or a seeded sample of a benchmark.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For a sample of questions, sampled replies and probes. Default: 0.")
    ] = None,
    concurrency: options.Concurrency = None,
    requests_per_minute: options.RequestsPerMinute = None,
    max_calls: options.MaxCalls = None,
    max_cost: options.MaxCost = None,
    prices: options.Prices = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://HOST:8786.")
    ] = None,
    threshold: options.Threshold = None,
    recompose: Annotated[
        bool | None, typer.Option("--recompose/--no-recompose", help="As in `asktwice ask`.", show_default=False)
    ] = None,
    sampling: options.Sampling = None,
    samples: options.Samples = None,
    sample_temperature: options.SampleTemperature = None,
    reference_date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The day that counts as now. Default: the run's first day.")
    ] = None,
    reasoning_effort: options.ReasoningEffort = None,
    tolerance: options.Tolerance = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check all, estimate the cost, and call nothing.")] = False,
    verbose: options.Verbose = False,
) -> None:
    """Run methods, regimes and probes on sets of questions, and keep every reply and result.

    A method also gives results for the direct answer and for the regimes among its checks, unless it checks claims or
    the file has drafts. With --second-model, a method is filed as in vote+second-model, so run once without it to have
    both. A worked example that is also one of the questions is left out of the prompts, but a paraphrase is not found.

    A second run on a folder waits for the first. If an earlier run kept a column named context or draft as your own,
    it stays so until you pass --column context=context or draft=draft.
    """
    arguments = dict(locals())
    from asktwice.evals.grid.spec import Grid, read_grid_file
    from asktwice.state.options import Options

    # A flag has the name of its setting, in the singular where it is repeated.
    flags = {name: arguments.get(name) for name in (*Grid.model_fields, *Options.model_fields)}
    flags |= {f"{name}s": arguments[name] or None for name in ("model", "method", "regime", "probe", "plugin")}
    flags |= {"sources": sources or None, "columns": read_columns(column)}
    given = read_grid_file(grid) if grid else {}
    checked = Grid.read(given | {name: value for name, value in flags.items() if value is not None})
    (_estimate if dry_run else _run)(checked, out)


def _run(grid: "Grid", out: Path) -> None:
    from asktwice.cli.terminal import warn
    from asktwice.evals.grid.runner import run_grid

    try:
        tally = run_grid(grid, out, progress=True)
    except KeyboardInterrupt:
        warn(f"Stopped. Finished calls are kept in {out}. To resume, run the same command again.")
        raise typer.Exit(130) from None
    finish(tally, out)


def finish(tally: "Tally", out: Path) -> None:
    """Say what was done, and exit with 1 if anything is left."""
    from asktwice.cli.terminal import warn

    paid = tally.paid
    print(f"Rows: {tally.questions:,} ({tally.kept:,} already done, {tally.errors:,} with errors)")
    if tally.probes:
        print(f"Probe results in those rows: {tally.probes_done:,}")
    print(f"Paid now: {paid.calls:,} calls, {paid.input_tokens + paid.output_tokens:,} tokens, {_price(paid.cost)}")
    print(f"To see the results, run: asktwice report {shlex.quote(str(out))}")
    if tally.errors:
        warn(f"Error: {tally.errors:,} of the rows failed, the first with: {tally.first_error}")
        warn("The same command retries them.")
    if tally.stopped:
        left = tally.questions - tally.kept - tally.done
        warn(f"Stopped with {left:,} rows to do, because {tally.stopped}. To resume, run the same command again.")
    if tally.errors or tally.stopped:
        raise typer.Exit(1)


def _estimate(grid: "Grid", out: Path) -> None:
    from asktwice.evals.grid.dry_run import ASSUMPTIONS, estimate_calls

    lines = estimate_calls(grid, out)
    for line in lines:
        probes = f" with {line.probes:,} probes" if line.probes else ""
        variant = f" as {line.variant}" if line.variant else ""
        typer.echo(
            f"{line.model} on {line.dataset}{variant}: {line.to_do:,} of {line.questions:,} questions to do{probes}, "
            f"{line.calls:,} calls, {line.input_tokens:,} tokens in, {line.output_tokens:,} out, {_price(line.cost)}"
        )
    print(f"In all: about {sum(line.calls for line in lines):,} calls, {_total([line.cost for line in lines])}.")
    print(f"Range: {_range(lines)}. No call was made.")
    if any(line.cost is None for line in lines):
        print("For a cost, give each model's dollars a million tokens, as in --price openai:NAME=0.5,2.")
    print(ASSUMPTIONS)


def _range(lines: Sequence["Estimate"]) -> str:
    calls = f"{sum(line.calls_low for line in lines):,} to {sum(line.calls_high for line in lines):,} calls"
    low, high = [line.cost_low for line in lines], [line.cost_high for line in lines]
    return calls if None in (*low, *high) else f"{calls}, {_total(low)} to {_total(high)}"


def _total(costs: Sequence[float | None]) -> str:
    return _price(None if None in costs else sum(filter(None, costs)))


def _price(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:,.{4 if 0 < cost < 0.1 else 2}f}"
