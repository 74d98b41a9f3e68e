"""Brings a model from the hub into the cache folder, as one GGUF file."""

import re
import shutil
import sys
from pathlib import Path

import filelock
import huggingface_hub as hub
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from asktwice.errors import AskTwiceError, InputError
from asktwice.models.local.convert import convert, read_config

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
QUANTISATIONS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0")
# Q8_0 takes 34 bytes for 32 weights, which take 64 bytes as bf16.
CONVERTED_SHARE = 34 / 64


def download(repo: str, target: Path) -> None:
    """Make `target` from a hub repository. It appears whole or not at all, however many processes ask at once."""
    try:
        validate_repo_id(repo)
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(target.with_suffix(".lock"))
        try:
            held = lock.acquire(timeout=0)
        except filelock.Timeout:
            print(f"Waiting for another process that is fetching {repo}.", file=sys.stderr)
            held = lock.acquire()
        with held:
            if not target.exists():
                _build(repo, target)
    except AskTwiceError:
        raise
    except hub_errors.HFValidationError as error:
        raise InputError(f"{repo!r} is neither a hub repository (OWNER/NAME) nor a .gguf file.") from error
    except hub_errors.RepositoryNotFoundError as error:
        raise InputError(
            f"The model hub has no model {repo}, or it is private or gated. Check the name, or set HF_TOKEN."
        ) from error
    except Exception as error:  # The hub client, its HTTP library, the disk and the file parsers share no base class.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise AskTwiceError(
            f"Could not fetch {repo} ({type(error).__name__}: {cause}). "
            f"Check the connection to the model hub and the folder {target.parent}, then try again."
        ) from error


def choose_files(repo: str, files: list[str]) -> list[str]:
    """The weights to fetch: the repository's best single GGUF file, or else its safetensors."""
    whole = [name for name in files if name.endswith(".gguf") and not re.search(r"mmproj|imatrix|-of-\d+\.", name)]
    preferred = [name for kind in QUANTISATIONS for name in whole if kind in name.lower()]
    weights = (preferred + whole)[:1] or [name for name in files if re.fullmatch(r"model[^/]*\.safetensors", name)]
    if not weights:
        raise InputError(f"{repo} has no safetensors and no GGUF model in a single file. Name another repository.")
    return weights


def _build(repo: str, target: Path) -> None:
    # Finished downloads stay in `work` until the model is in place, so that a second try goes on from them.
    work = target.with_suffix(".partial")
    for stale in list(work.rglob("*.incomplete")):
        stale.unlink()
    info = hub.model_info(repo, timeout=30)
    files = [file.rfilename for file in info.siblings or []]
    weights = choose_files(repo, files)
    if weights[0].endswith(".gguf"):
        _fetch(repo, info.sha, weights, work, converting=False)
        (work / weights[0]).replace(target)
    else:
        config = read_config(Path(hub.hf_hub_download(repo, "config.json", revision=info.sha, local_dir=work)), repo)
        paths = _fetch(repo, info.sha, weights, work, converting=True)
        for name in TOKENIZER_FILES:
            if name in files:
                hub.hf_hub_download(repo, name, revision=info.sha, local_dir=work)
        unfinished = work / "gguf.incomplete"
        try:
            convert(work, config, paths, unfinished)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
    shutil.rmtree(work)


def _fetch(repo: str, revision: str | None, names: list[str], work: Path, *, converting: bool) -> list[Path]:
    """State the size, check the disk, and download. Weights to convert are read from the hub's cache if it has them."""
    cached = {name: hub.try_to_load_from_cache(repo, name, revision=revision) for name in names if converting}
    paths = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    wanted = [
        hub.hf_hub_download(repo, name, revision=revision, local_dir=work, dry_run=True)
        for name in names
        if name not in paths
    ]
    to_download = sum(file.file_size or 0 for file in wanted if file.will_download)
    size = sum(file.file_size or 0 for file in wanted) + sum(path.stat().st_size for path in paths.values())
    kept = size * CONVERTED_SHARE if converting else size
    work.mkdir(exist_ok=True)
    needed, free = to_download + (kept if converting else 0), shutil.disk_usage(work).free
    if needed > free:
        raise AskTwiceError(
            f"{repo} needs {_gb(needed)} of disk, and {work.parent} has {_gb(free)} free. "
            "Make room, or set ASKTWICE_CACHE to another folder."
        )
    print(
        f"Setting up {repo}, once: {_gb(to_download)} to download, {_gb(kept)} kept in {work.parent}", file=sys.stderr
    )
    for file in wanted:
        paths[file.filename] = Path(hub.hf_hub_download(repo, file.filename, revision=revision, local_dir=work))
    return list(paths.values())


def _gb(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
