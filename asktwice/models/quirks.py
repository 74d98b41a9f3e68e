"""What asktwice assumes of each provider."""

import re
import sys

from langchain_core.language_models import BaseChatModel


def has_no_temperature(chat: BaseChatModel) -> bool:
    """Whether the client itself knows that this model has none. Any other model says so in its first reply."""
    if type(chat).__name__ == "ChatGoogleGenerativeAI":
        # This client drops the temperature with only a warning, and has no public way to ask.
        module = vars(sys.modules[type(chat).__module__])
        fixed, serving = module.get("_uses_fixed_sampling_and_disallows_prefill"), module.get("_serving_model")
        return bool(fixed and serving and fixed(serving(vars(chat)["model"], use_vertexai=False)))
    reasons = re.match(r"gpt-5(?!.*chat)|o\d", str(getattr(chat, "model_name", "")))
    return bool(reasons) and getattr(chat, "reasoning_effort", None) != "none"
