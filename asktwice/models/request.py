"""What is sent to a model."""

from dataclasses import dataclass

Messages = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Request:
    """Everything that shapes a reply. `sample` tells apart the draws of one prompt, so that no cache merges them."""

    purpose: str
    messages: Messages
    temperature: float = 0.0
    top_p: float | None = None
    sample: int = 0
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    reasoning_effort: str | None = None
    logprobs: bool = False
