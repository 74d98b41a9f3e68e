"""Fetching a model, against a hub of our own on the loopback interface."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest

from asktwice.errors import AskTwiceError, InputError
from asktwice.models.local.download import choose_files, download

COMMIT = "a" * 40
REPOS = {
    "own/gguf": {"m-Q4_0.gguf": b"small", "m-Q8_0.gguf": b"large"},
    "own/bert": {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"weights"},
    "own/cut": {"config.json": b'{"model_type": "llama", "vocab_size": 49152, "num_hidden_layers": 1}'}
    | {"model.safetensors": b"weights"},
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repo, _, name = self.path.removeprefix("/api/models").strip("/").partition(f"/resolve/{COMMIT}/")
        files = REPOS.get(repo, {})
        listing = {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
        body = files[name] if name else json.dumps(listing).encode()
        self.send_response(200 if files else 404)
        if not files:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.server.fetched.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fetched = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = huggingface_hub.HfApi(endpoint=f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", api.hf_hub_download)
        yield server
        server.shutdown()


@pytest.fixture
def target(tmp_path):
    return tmp_path / "model.gguf"


def test_a_gguf_repository_gives_its_best_file_unconverted(hub, target):
    download("own/gguf", target)
    assert target.read_bytes() == b"large"
    assert not target.with_suffix(".partial").exists()


def test_parts_and_projectors_are_not_taken_for_the_model():
    files = ["mmproj-Q8_0.gguf", "m-Q8_0-00001-of-00002.gguf", "m-f16.gguf", "m-Q4_K_M.gguf"]
    assert choose_files("own/m", files) == ["m-Q4_K_M.gguf"]
    with pytest.raises(InputError, match="no safetensors and no GGUF"):
        choose_files("own/m", files[:2])


@pytest.mark.parametrize(
    ("repo", "message"),
    [("own/absent", "has no model"), ("/a/folder/", "neither a hub repository"), ("own/bert", "architecture 'bert'")],
)
def test_a_model_that_cannot_be_used_is_refused_before_its_weights_are_fetched(hub, target, repo, message):
    with pytest.raises(InputError, match=message):
        download(repo, target)
    assert "model.safetensors" not in hub.fetched


def test_a_failed_conversion_leaves_no_model_and_its_download_is_not_repeated(hub, target):
    for _ in range(2):
        with pytest.raises(AskTwiceError, match="Could not read complete metadata"):
            download("own/cut", target)
    assert not target.exists()
    assert hub.fetched.count("model.safetensors") == 1


def test_weights_in_the_hubs_own_cache_are_used_and_left_there(hub, target, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    theirs = Path(huggingface_hub.hf_hub_download("own/cut", "model.safetensors", revision=COMMIT))
    with pytest.raises(AskTwiceError, match="Could not read complete metadata"):
        download("own/cut", target)
    assert hub.fetched.count("model.safetensors") == 1
    assert theirs.read_bytes() == b"weights"


def test_a_full_disk_is_reported_before_the_download(hub, target, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1))
    with pytest.raises(AskTwiceError, match="Make room, or set ASKTWICE_CACHE"):
        download("own/gguf", target)
    assert "m-Q8_0.gguf" not in hub.fetched


def test_a_hub_that_is_down_gets_one_line(hub, target):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(AskTwiceError, match=r"^Could not fetch own/gguf \(ConnectError.*try again\.$"):
        download("own/gguf", target)
