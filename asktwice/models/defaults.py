"""What a kind of model gets when the caller does not say."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    method: str
    judges_itself: bool
    compact_prompts: bool
    timeout: float


HOSTED = Defaults(method="dba-a", judges_itself=True, compact_prompts=False, timeout=120)

# A small model on a CPU pays for every prompt token, judges worse than the rules do, and queues its calls.
EMBEDDED = Defaults(method="dba-i", judges_itself=False, compact_prompts=True, timeout=900)
