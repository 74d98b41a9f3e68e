"""Reads a labelled run, and makes a policy of it or says why not."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from asktwice.errors import AskTwiceError, InputError, look_up
from asktwice.evals.calibration.bound import CONFIDENCE, Split, answers_needed, check_target, labels_needed
from asktwice.evals.calibration.labels import read_sample
from asktwice.evals.calibration.sample import Sample
from asktwice.evals.redecide import WITH_SECOND, chosen_methods, find_sources
from asktwice.extend.registry import CHECKS, find, load_files
from asktwice.graphs.fingerprint import WITHOUT_MODEL, conditions
from asktwice.graphs.methods import METHODS, method_named
from asktwice.nodes.decision_rules import AUTO, GROUNDED, Method
from asktwice.state.policy import Policy, Trial
from asktwice.store import Label, Store


def calibrate(
    folder: str | Path,
    *,
    max_error: float,
    model: str | None = None,
    method: str | None = None,
    datasets: Sequence[str] = (),
    confidence: float = CONFIDENCE,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    bounds: Literal["replies", "claims"] = "replies",
) -> Policy:
    """The policy that answers most while, at this confidence, at most `max_error` of its answers are wrong.

    With `bounds="claims"`, that share is of the false claims among those that it keeps.
    `model` and `method` may be left out where the run has only one. The model's datasets are pooled unless some are
    named. Raises an InputError for too few labels, and an AskTwiceError for a target that cannot be shown.
    """
    check_target(max_error, confidence)
    by_claim = look_up({"replies": False, "claims": True}, bounds, "value for --bounds")
    load_files(plugins)
    if seed < 0:
        raise InputError("The seed cannot be negative.")
    with Store(folder) as store:
        chosen, sources = _select(store, model, method, datasets)
        rests_on, imported = _shared_conditions(store, sources, chosen)
        sample = read_sample(store, sources, chosen, by_claim=by_claim)
        needs_model = _needs_model(store, sources, chosen)
    if by_claim and not len(sample):
        raise InputError(
            "The run has no labelled claims. A bound on claims needs drafts with `spans` or `sentences`, and the "
            "method grounded or claims."
        )
    if sample.groups < (needed := labels_needed(max_error, confidence)):
        raise InputError(_too_few(sample, needed, max_error, confidence, by_claim=by_claim))
    split = Split.of(sample, seed, pooled=by_claim)
    limit = split.limit(max_error, confidence)
    if limit is None:
        raise AskTwiceError(_out_of_reach(split, max_error, confidence))
    answered, wrong = split.testing.under(limit)
    name = chosen.name.removesuffix(WITH_SECOND)
    return Policy(
        version=1 if needs_model and not by_claim else 2,
        bounds=bounds,
        most_claims=split.most_kept(limit) if by_claim else None,
        model=sources[0].model if needs_model else None,
        method=name,
        second_model=rests_on.get("second_model"),
        max_error=max_error,
        confidence=confidence,
        answer_up_to=limit,
        curve=split.curve,
        datasets=[label.dataset for label in sources],
        seed=seed,
        fitted_on=len(split.fitting),
        tested_on=Trial(questions=len(split.testing), answered=answered, wrong=wrong),
        imported=imported,
        conditions={name: value for name, value in rests_on.items() if needs_model or name in WITHOUT_MODEL},
    )


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def _select(store: Store, model: str | None, name: str | None, datasets: Sequence[str]) -> tuple[Method, list[Label]]:
    labels = [series.label for series in store.series() if series.label.kind == "method"]
    if not labels:
        raise InputError(f"The run in {store.folder} has no method's decisions. Run it with --method.")
    models = dict.fromkeys(label.model for label in labels)
    model = _only(list(models), "model") if model is None else model
    look_up(models, model, "model")
    chosen = {label: chosen_methods(store, label) for label in labels if label.model == model}
    stored = list(dict.fromkeys(each for names in chosen.values() for each in names))
    # A policy is for one method, so `auto` stands for the one that it chose.
    name = _only(stored, "method") if name in (None, AUTO) else name
    held = {
        check for label in labels for row in islice(store.rows("method", name=label.name), 1) for check in row.signals
    }
    for part in set(name.split("+")) - held:  # A plug-in's check need not be loaded, but a plug-in's rule must.
        find(part, "method", METHODS, CHECKS)
    method = method_named(name)
    found = [*(label for label, names in chosen.items() if name in names), *find_sources(store, method)]
    sources = {label.dataset: label for label in found if label.model == model}
    if not sources:
        raise InputError(f"The run lacks the checks of {name} for {model}. It has: {', '.join(stored)}.")
    return method, [look_up(sources, dataset, "dataset") for dataset in dict.fromkeys(datasets or sources)]


def _only(names: list[str], kind: str) -> str:
    if not names:
        raise InputError("The run has no decisions yet. Finish it first.")
    if len(names) > 1:
        raise InputError(f"The run has several {kind}s. Name one with --{kind}: {', '.join(names)}.")
    return names[0]


def _shared_conditions(store: Store, sources: Sequence[Label], method: Method) -> tuple[dict[str, Any], bool]:
    """Datasets can be pooled only if one gate produced them all. Also says whether they were imported."""
    stored = {series.label: series.settings for series in store.series()}
    a, *others = (conditions(stored[label], method) for label in sources)
    for label, b in zip(sources[1:], others, strict=True):
        if differing := [name for name in a | b if a.get(name) != b.get(name)]:
            raise InputError(
                f"{sources[0].dataset} and {label.dataset} were run with different settings ({', '.join(differing)}). "
                "Choose datasets that were run alike with --dataset."
            )
    return a, stored[sources[0]].get("source") == "release"


def _needs_model(store: Store, sources: Sequence[Label], method: Method) -> bool:
    """Not where a file's own drafts were verified with no call: then the run's model played no part."""
    rows = (
        row for each in sources for row in store.rows("method", model=each.model, dataset=each.dataset, name=each.name)
    )
    return method.checks != (GROUNDED,) or any(row.calls for row in rows if GROUNDED in row.signals)


def _too_few(sample: Sample, needed: int, max_error: float, confidence: float, *, by_claim: bool) -> str:
    unit, parts = (
        ("replies", "claims of one reply") if by_claim else ("questions", "drafts of one question and context")
    )
    together = f" (the {parts} count as one)" * (sample.groups < len(sample))
    return (
        f"Too few labelled {unit}: the run has {sample.groups:,} distinct ones with a graded answer{together}. "
        f"At most {percent(max_error)} errors at {percent(confidence)} confidence needs at least {needed:,}, so that "
        f"{answers_needed(max_error, confidence):,} are left to test on, and more if any is wrong or withheld. "
        f"Label more {unit}, or raise --max-error."
    )


def _out_of_reach(split: Split, max_error: float, confidence: float) -> str:
    message = f"At most {percent(max_error)} errors cannot be reached at {percent(confidence)} confidence."
    given, verb, whole = ("claims kept", "keeping", "claims") if split.pooled else ("answers", "answering", "questions")
    for limit in split.sequence(max_error)[:1]:
        answered, wrong = split.testing.under(limit)
        message += f" The most promising threshold gave {wrong:,} wrong of {answered:,} {given} in the test."
        if wrong < max_error * answered:
            message += " That is under the target, but too few to show it: more labels may be enough."
    for target in (points / 100 for points in range(math.floor(100 * max_error) + 1, 100)):
        if (reached := split.limit(target, confidence)) is not None:
            share = split.testing.under(reached)[0] / len(split.testing)
            return f"{message} What could be reached is --max-error {target:g}, {verb} {share:.0%} of the {whole}."
    return f"{message} No target under 100% could be reached with this model and method."
