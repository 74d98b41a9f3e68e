"""What asktwice assumes of each provider, with the source of each row."""

import re
from dataclasses import dataclass
from typing import Literal

Finish = Literal["stop", "length", "refusal", "suspended"]


@dataclass(frozen=True)
class Family:
    """The models whose name starts with the pattern `names`.

    `temperature` says when one may be sent. `budgets` are for a model that takes its effort as a number of tokens.
    """

    names: str
    temperature: Literal["always", "never", "above zero", "without reasoning"] = "always"
    budgets: dict[str, int] | None = None


_BUDGETS = {"none": 0, "minimal": 1024, "low": 1024, "medium": 8192, "high": 24576}

# The first row that fits is used.
FAMILIES = (
    # langchain-openai 1.8, `validate_temperature`.
    Family(r"gpt-5(?!.*chat)", "without reasoning"),
    # langchain-openai 1.8, the model profiles.
    Family(r"o\d|gpt-6[\d.]*-astra|gpt-6\.\d+-sol", "never"),
    # langchain-google-genai 4.6, `_FIXED_SAMPLING_AND_NO_PREFILL_MODELS`.
    Family(r"gemini-(3\.5-flash-lite|3\.[678]-flash|4-(carbon|hydrogen|neon))", "never"),
    # The same, `_REROUTED_GEMINI_25_MODELS`: the Gemini API serves these by two of the models above. Vertex does not.
    Family(r"gemini-2\.5-(flash|pro)@gemini-api", "never"),
    # Google's Gemini 3 prompting guide: a low temperature can cause loops. An alias is taken to name such a model.
    Family(r"gemini-([3-9]|\d\d|[a-z-]+-latest)", "above zero"),
    # Google's table for `reasoning_effort`, in its guide to OpenAI compatibility.
    Family(r"gemini-2\.5", budgets=_BUDGETS),
    Family(""),
)

# Any other reason for a reply to end is a failed call.
FINISHES: dict[str, Finish] = {
    # openai 3.76, `Choice.finish_reason` and `Response.status`; langchain-core 1.9, `normalized_finish_reason`.
    **{"stop": "stop", "completed": "stop", "length": "length", "content_filter": "refusal", "refusal": "refusal"},
    # google-genai 3.12, `FinishReason`.
    **{"max_tokens": "length", "continuation": "length", "pup_limited_disabled": "suspended"},
    **dict.fromkeys(("safety", "recitation", "language", "blocklist", "prohibited_content"), "refusal"),
    **dict.fromkeys(("spii", "escalation", "model_armor"), "refusal"),
    # Anthropic, Cohere, Together, Hugging Face, Bedrock and Z.ai, as LiteLLM and other gateways map them.
    **dict.fromkeys(("end_turn", "stop_sequence", "complete", "eos", "eos_token"), "stop"),
    **dict.fromkeys(("error_toxic", "guardrail_intervened", "content_filtered", "sensitive"), "refusal"),
}

# The patterns below are sought in an error's message and codes.
REFUSED_INPUT = (
    r"flagged|requires moderation",  # OpenRouter's guide to errors.
    r"content.?(filter|policy|management)|ResponsibleAIPolicy",  # Azure, as LiteLLM's pull request 16231 quotes it.
    r"invalid_prompt|bio_policy|policy_violation",  # openai 3.76, `ResponseError.code`.
    r"violat.{0,30}usage (guidelines|polic)",  # xAI, in inspect_ai's pull request 2267.
    r"data.?inspection.?failed|Content Exists Risk",  # Alibaba and DeepSeek, in their own issue trackers.
    r"prohibited.content|(blocked|rejected).{0,30}(safety|guardrail|moderation)",  # The same in other words.
)
SPENT_QUOTA = (
    r"insufficient.(quota|credit|balance|funds)|billing.(hard.limit|not.active)|credit balance",  # OpenAI, Anthropic.
    r"credits? (are |is )?(depleted|exhausted)|out.of.credit|PerDay|per-day|limit: 0\b",  # Gemini, in users' reports.
    r"spend(ing)?.(cap|limit)|(monthly|API) usage limit|budget.{0,12}exceeded",  # xAI, in Continue's issue 10373.
)
CLOSED_ACCOUNT = (
    r"(account|organization|resource|project|key|access) (has been|was|is) (temporarily )?"
    r"(suspended|terminated|deactivated|disabled|blocked)|location is not supported",  # Assumed.
)
BAD_KEY = (r"API_KEY_INVALID|API key (not valid|expired)",)  # Gemini sends these with HTTP 400.
UNKNOWN_MODEL = (r"(invalid|unknown|not a valid|no such).model\b(?! (output|response|param))|model.not.found",)
OVERSIZED = (r"request too large",)  # OpenAI's 429 for one request that exceeds a whole minute's tokens.

# For an error inside an HTTP 200 whose code is a word. openai 3.76, `ResponseError.code`, and its errors' types.
STATUSES = {"rate_limit_exceeded": 429, "server_error": 500, "invalid_api_key": 401, "invalid_request_error": 400}

# LangChain's chat models name the limit on a reply in these ways. Ollama's compatible server reads `max_tokens` and
# ignores the `max_completion_tokens` that ChatOpenAI sends (Ollama's issue 7125), so such servers get both.
TOKEN_LIMITS = ("max_output_tokens", "max_tokens", "num_predict", "max_new_tokens")
# Any of these on a caller's chat model is a choice of how it reasons.
REASONING = ("reasoning_effort", "reasoning", "thinking_budget", "thinking_level", "thinking_config", "thinking")


def family_of(model: str, *, gemini_api: bool) -> Family:
    """A gateway's or a resource's prefix, as in `openai/gpt-5.4` or `models/gemini-3-pro`, is no part of the name."""
    name = model.lower().rpartition("/")[2] + ("@gemini-api" if gemini_api else "")
    return next(family for family in FAMILIES if re.match(family.names, name))


def says(patterns: tuple[str, ...], text: str) -> bool:
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
