"""Every regime, check and method by name, ours and the plug-ins', and the ways in which plug-ins arrive."""

import functools
import logging
import pickle
import re
import runpy
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from asktwice.errors import InputError, look_up
from asktwice.nodes.contracts import Regime, RegisteredCheck
from asktwice.nodes.decision_rules import Method

T = TypeVar("T")

ENTRY_POINTS = "asktwice.plugins"


class Code(NamedTuple):
    """A plug-in's digest. It is read again when it is needed, since helpers and constants may stand below it."""

    at_first: str
    now: Callable[[], str]


REGIMES: dict[str, Regime] = {}
CHECKS: dict[str, RegisteredCheck] = {}
METHODS: dict[str, Method] = {}
# Each plug-in, under a key such as "check:no-prices". A regime is a check too, and has that key.
CODE: dict[str, Code] = {}

_REGISTRIES: tuple[dict[str, Any], ...] = (REGIMES, CHECKS, METHODS)
# A check is a node of the gate, beside these.
_NODES = ("abstain", "auto", "decomposed", "drafted", "judge", "plan", "planner", "read_question")

logger = logging.getLogger("asktwice")


def add_method(method: Method) -> None:
    METHODS[method.name] = method


def require_name(kind: str, name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise InputError(f'A {kind} needs a name of up to 64 letters, digits and hyphens, as in {kind}("no-prices").')


def reserve(kind: str, name: str, read_digest: Callable[[], str]) -> frozenset[str]:
    """Take a name for a plug-in, and return its key in fingerprints. It may replace a plug-in, as in a notebook."""
    import_module("asktwice.graphs.methods")  # Registers ours first.
    key = f"{'method' if kind == 'method' else 'check'}:{name}"
    theirs = {each.partition(":")[2] for each in CODE}
    if name in _NODES or (name not in theirs and any(name in known for known in _REGISTRIES)):
        raise InputError(f"asktwice uses the name {name!r} itself. Give your {kind} another.")
    if name in (CHECKS if kind == "method" else METHODS):
        raise InputError(f"{name!r} cannot name both a method and a check. Give your {kind} another name.")
    code = Code(read_digest(), read_digest)
    if CODE.get(key, code).at_first != code.at_first:
        logger.warning("The %s %r was registered before, and is replaced.", kind, name)
    CODE[key] = code
    REGIMES.pop(name, None)
    return frozenset([key])


def code_digests(used: Collection[str]) -> dict[str, str]:
    return {key: code.now() for key, code in CODE.items() if key in used}


def find(name: str, kind: str, *registries: Mapping[str, T]) -> T:
    """An entry, or an InputError. Installed plug-ins load only for an unknown name, so a broken one harms no other."""
    if not any(name in registry for registry in registries):
        load_installed()
    return look_up({key: entry for registry in registries for key, entry in registry.items()}, name, kind)


@functools.cache
def load_installed() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except (Exception, SystemExit) as error:
            logger.warning("The plug-in %s cannot be loaded: %s: %s", entry.value, type(error).__name__, error)


def load_files(files: Iterable[str | Path]) -> None:
    """Run each file as Python runs a script, with the files beside it importable, but not as `__main__`."""
    for file in (Path(each).expanduser() for each in files):
        if not file.is_file():
            raise InputError(f"There is no plug-in file {file}.")
        if (folder := str(file.resolve().parent)) not in sys.path:
            sys.path.append(folder)
        try:
            runpy.run_path(str(file), run_name="asktwice_plugin")
        except (Exception, SystemExit) as error:
            raise InputError(f"The plug-in {file} cannot be loaded. {type(error).__name__}: {error}") from error


def export(cargo: object, names: Iterable[str]) -> bytes:
    """Pack something for a Dask worker, with the plug-ins that these names stand for. A file's code goes whole."""
    import cloudpickle  # Comes with Dask.

    wanted = {part.strip() for name in names for part in name.split("+")}
    if not wanted <= {*METHODS, *CHECKS, *REGIMES}:
        load_installed()
    wanted |= {check for name in wanted & METHODS.keys() for check in METHODS[name].checks}
    wanted &= {key.partition(":")[2] for key in CODE}
    entries = [{name: known[name] for name in wanted & known.keys()} for known in _REGISTRIES]
    try:
        return bytes(cloudpickle.dumps((cargo, entries)))
    except Exception as error:
        raise InputError(
            f"A plug-in cannot be sent to the workers ({error}). Make that object inside the function."
        ) from error


def adopt(packed: bytes) -> Any:
    """Register what `export` packed in the run's own process, and return its cargo."""
    try:
        cargo, (regimes, checks, methods) = pickle.loads(packed)
    except ImportError as error:
        raise InputError(f"It lacks a module that a plug-in needs: {error}.") from None
    for name in checks:  # It may have been a regime in an earlier run.
        REGIMES.pop(name, None)
    REGIMES.update(regimes)
    CHECKS.update(checks)
    METHODS.update(methods)
    return cargo
