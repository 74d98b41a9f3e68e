"""Prompt texts and demonstrations, as packaged data."""

from asktwice.prompts.library import Example, Prompt, load_prompts

__all__ = ["Example", "Prompt", "load_prompts"]
