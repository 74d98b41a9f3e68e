"""A benchmark's file, downloaded once."""

import json
import os
import tempfile
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from asktwice.errors import AskTwiceError, InputError
from asktwice.evals.datasets.benchmark import Benchmark, read_benchmark, records
from asktwice.models.local.cache import cache_folder

MAX_DOWNLOAD_BYTES = 2_000_000_000
SILENCE_SECONDS = 30


def cached_file(name: str, benchmark: Benchmark) -> Path:
    """The benchmark's file in the cache. A download enters the cache only once it is whole and has been read."""
    filename = benchmark.url.rpartition("/")[2]
    target = cache_folder("datasets-v1") / (f"{filename}.slim.jsonl" if benchmark.unused else filename)
    if target.is_file():
        return target
    mirror = os.environ.get("ASKTWICE_DATASET_MIRROR")
    url = f"{mirror.rstrip('/')}/{filename}" if mirror else benchmark.url
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix="partial-") as folder:
            path = Path(folder, filename)
            _fetch(name, url, path)
            if benchmark.unused:
                path = _slim(path, benchmark)
            read_benchmark(benchmark, path, seed=0)
            path.replace(target)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, InputError) as error:
        source = "the mirror in ASKTWICE_DATASET_MIRROR" if mirror else "its publisher"
        raise AskTwiceError(
            f"Could not download {name} from {source}: {str(error) or type(error).__name__}\n"
            f"Fetch {benchmark.url} yourself, then pass it as {name}={filename}"
        ) from error
    return target


def _fetch(name: str, url: str, path: Path) -> None:
    console = Console(stderr=True, highlight=False)
    with httpx.stream("GET", url, follow_redirects=True, timeout=SILENCE_SECONDS) as response:
        if not response.is_success:
            raise OSError(f"HTTP {response.status_code} {response.reason_phrase}")
        size = int(response.headers.get("content-length", 0))
        console.print(f"Downloading {name} ({f'{size / 1e6:,.1f} MB' if size else 'size unknown'})")
        columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True) as progress, path.open("wb") as file:
            task = progress.add_task(name, total=size or None)
            for chunk in response.iter_bytes():
                if max(size, file.tell()) > MAX_DOWNLOAD_BYTES:
                    raise OSError(f"it is larger than the limit of {MAX_DOWNLOAD_BYTES / 1e6:,.0f} MB")
                file.write(chunk)
                progress.update(task, completed=response.num_bytes_downloaded)


def _slim(path: Path, benchmark: Benchmark) -> Path:
    """Copy the records without their unused fields, so that later runs need not unpack gigabytes."""
    slim = path.with_name("slim.jsonl")
    with Console(stderr=True).status("Unpacking"), slim.open("w", encoding="utf-8") as file:
        for record in records(path, benchmark.member):
            print(json.dumps({key: value for key, value in record.items() if key not in benchmark.unused}), file=file)
    return slim
