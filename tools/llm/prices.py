"""List prices, from the user's settings or from the table that ships with genai-prices."""

from datetime import UTC, datetime

from ..settings import Price, Settings

FREE = Price(input=0, output=0, cached=0, cache_write=0)
_BATCH_SHARE = 0.5


def price_of(name: str, settings: Settings, service_tier: str | None = None) -> Price | None:
    """A model's price: zero if it is declared free, and None if it is unknown."""
    if name in settings.free:
        return FREE
    if name in settings.prices:
        return settings.prices[name]

    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    try:
        _, model = get_snapshot().find_provider_model(name.lower(), None, None, None)
    except LookupError:
        return None
    listed = model.get_prices(datetime.now(UTC), {"service_tier": service_tier} if service_tier else None)

    def rate(unit: str) -> float | None:
        price = getattr(listed, f"{unit}_mtok", None)
        if isinstance(price, TieredPrices):
            # Long prompts cost more, so take the dearest tier that a request of this run can reach.
            price = max([price.base, *(tier.price for tier in price.tiers if tier.start < settings.context_tokens)])
        return None if price is None else float(price)

    reading, writing = rate("input"), rate("output")
    # Only the user can lift the cap, so a model that is listed at no price counts as unknown.
    if not reading or not writing:
        return None
    return Price(input=reading, output=writing, cached=rate("cache_read"), cache_write=rate("cache_write"))


def dollars(
    price: Price,
    input_tokens: float,
    output_tokens: float,
    cached_tokens: float = 0,
    batch: bool = False,
    written_tokens: float = 0,
) -> float:
    """The cost of some usage. Tokens read from the prompt cache or written to it are among the input tokens."""
    total = (
        (input_tokens - cached_tokens - written_tokens) * price.input
        + cached_tokens * (price.input if price.cached is None else price.cached)
        + written_tokens * (price.input if price.cache_write is None else price.cache_write)
        + output_tokens * price.output
    )
    return total / 1e6 * (_BATCH_SHARE if batch else 1)
