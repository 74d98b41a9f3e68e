"""List prices in US dollars, from the table that genai-prices ships. Nothing is fetched."""

from collections.abc import Callable
from functools import partial

# From a call's input tokens, its output tokens, and the part of the input that the provider had cached.
Price = Callable[[int, int, int], float]


def free(input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    return 0.0


def list_price(provider: str, model: str) -> Price | None:
    """The cost of a call from its token counts; None for an unknown model."""
    try:
        _cost(provider, model, 1, 1, 0)
    except LookupError:
        return None
    return partial(_cost, provider, model)


def _cost(provider: str, model: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens)
    return float(calc_price(usage, model, provider_id=provider).total_price)
