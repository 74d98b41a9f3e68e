"""List prices in US dollars, from the table that genai-prices ships. Nothing is fetched."""

from collections.abc import Callable
from functools import partial

Price = Callable[[int, int], float]


def free(input_tokens: int, output_tokens: int) -> float:
    return 0.0


def list_price(provider: str, model: str) -> Price | None:
    """The cost of a call from its token counts, before any discount for cached input; None for an unknown model."""
    try:
        _cost(provider, model, 1, 1)
    except LookupError:
        return None
    return partial(_cost, provider, model)


def _cost(provider: str, model: str, input_tokens: int, output_tokens: int) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    return float(calc_price(usage, model, provider_id=provider).total_price)
