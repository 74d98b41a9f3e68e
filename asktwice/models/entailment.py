"""A small model, on the CPU, that says whether one text follows from another."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from asktwice.errors import AskTwiceError, InputError, missing_extra

DEFAULT_REPO = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MAX_TOKENS = 512
# A batch is padded to its longest pair, so larger ones waste more than they save.
BATCH_TOKENS = 1024

_loaded: dict[str, tuple[Any, Any]] = {}
# One call at a time: it takes every core already, and a tokenizer cannot be shared between threads.
_lock = threading.Lock()


class EntailmentModel:
    """A function from (premise, hypothesis) pairs to the probabilities of (entailment, contradiction).

    `repo` is a hub repository or a folder. It is loaded by the first call, once for the process. A two-way model
    cannot tell a contradiction from silence, and gives it 0. A call blocks, so async code gives it to a thread.
    """

    def __init__(self, repo: str = DEFAULT_REPO) -> None:
        if not all(find_spec(module) for module in ("torch", "transformers")):
            raise missing_extra("nli", "The nli verifier")
        self.repo = repo

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float]]:
        if not pairs:
            return []
        with _lock:
            if self.repo not in _loaded:
                _loaded[self.repo] = _load(self.repo)
            return _predict(*_loaded[self.repo], pairs, self.repo)


def read_labels(labels: Mapping[int, str], repo: str) -> tuple[int, int | None]:
    """Which of a model's outputs is entailment, and which, if any, is contradiction."""
    places = {name.lower(): place for place, name in labels.items()}
    entailment = next((places[name] for name in places if name.startswith(("entail", "support"))), None)
    if entailment is None or len(labels) < 2:
        raise InputError(
            f"{repo} is not an entailment model: its labels are {', '.join(list(labels.values())[:5])}. "
            f"Name one with an 'entailment' label, such as {DEFAULT_REPO}."
        )
    return entailment, next((places[name] for name in places if name.startswith(("contradict", "refute"))), None)


def _load(repo: str) -> tuple[Any, Any]:
    try:
        import torch
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        config = AutoConfig.from_pretrained(repo, trust_remote_code=False)
        read_labels(config.id2label, repo)
        tokenizer = AutoTokenizer.from_pretrained(repo, trust_remote_code=False)
        # Weights are often stored in half precision, which most CPUs run far more slowly.
        model = AutoModelForSequenceClassification.from_pretrained(repo, dtype=torch.float32, trust_remote_code=False)
    except AskTwiceError:
        raise
    except Exception as error:  # The hub client, the disk and the file parsers share no base class.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise AskTwiceError(
            f"Could not load the entailment model {repo} ({type(error).__name__}: {cause}). "
            "Check its name and the connection to the model hub."
        ) from error
    return tokenizer, model


def _predict(tokenizer: Any, model: Any, pairs: Sequence[tuple[str, str]], repo: str) -> list[tuple[float, float]]:
    import torch

    entailment, contradiction = read_labels(model.config.id2label, repo)
    premises, hypotheses = (
        [text.encode(errors="replace").decode() for text in side] for side in zip(*pairs, strict=True)
    )
    # With `split_special_tokens`, a "[SEP]" in a document stays text.
    encoded = tokenizer(premises, hypotheses, truncation=True, max_length=MAX_TOKENS, split_special_tokens=True)
    results = [(0.0, 0.0)] * len(pairs)
    for batch in _batches([len(tokens) for tokens in encoded["input_ids"]]):
        inputs = {name: [rows[place] for place in batch] for name, rows in encoded.items()}
        with torch.inference_mode():
            rows = model(**tokenizer.pad(inputs, return_tensors="pt")).logits.softmax(-1).tolist()
        for place, row in zip(batch, rows, strict=True):
            results[place] = row[entailment], 0.0 if contradiction is None else row[contradiction]
    return results


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """The places of the pairs, in groups of about one length."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and lengths[place] * (len(batch) + 1) > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(place)
    yield batch
