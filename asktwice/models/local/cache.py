"""Where the embedded model's files are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder(kind: str) -> Path:
    """The folder for one kind of file, inside `ASKTWICE_CACHE` or the user's cache folder. It may not exist yet."""
    root = os.environ.get("ASKTWICE_CACHE") or platformdirs.user_cache_dir("asktwice", appauthor=False)
    return Path(root).expanduser().absolute() / kind


def model_file(repo: str) -> Path:
    """Where a hub repository's model is kept. A file of this name is always complete."""
    return cache_folder("models-v1") / f"{repo.replace('/', '--').lower()}.gguf"
