"""The embedded model: llama.cpp on this machine, with weights from the model hub or from a GGUF file."""

from asktwice.models.local.chat import DEFAULT_SOURCE, LocalChatModel

__all__ = ["DEFAULT_SOURCE", "LocalChatModel"]
