"""Prices from the data bundled with genai-prices, and from the operator. Nothing is fetched."""

from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field

from toolvitals.events import Usage

Rate = Annotated[float, Field(ge=0)]

_PROVIDER_IDS: Final = {"bedrock": "aws", "gemini": "google"}


class Price(BaseModel):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless stated."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class PriceList:
    """`overrides` are keyed by a model's name, or by a pattern such as `qwen*`."""

    def __init__(self, overrides: Mapping[str, Price] | None = None) -> None:
        self._overrides = {name: Price.model_validate(price) for name, price in (overrides or {}).items()}

    def usd(self, model: str, usage: Usage, provider: str = "", turns: int = 1) -> float | None:
        """The price of the usage of this many turns together; None for an unknown model."""
        prices = self.of_totals(model, usage.model_dump(), provider, turns)
        return None if prices is None else sum(prices)

    def of_totals(
        self,
        model: str,
        tokens: Mapping[str, int],
        provider: str = "",
        turns: int = 1,
        time: float | None = None,
    ) -> tuple[float, float] | None:
        """The price of the input and of the output. `tokens` has the keys of `Usage`, without its bounds."""
        read = min(tokens["cache_read"], tokens["input"])
        written = min(tokens["cache_write"], tokens["input"] - read)
        if price := self._override(model):
            of_input = (
                (tokens["input"] - read - written) * price.input
                + read * (price.input if price.cache_read is None else price.cache_read)
                + written * (price.input if price.cache_write is None else price.cache_write)
            )
            return of_input / 1e6, tokens["output"] * price.output / 1e6
        # Long prompts cost more a token, so it is the average turn that is priced.
        turns = max(turns, 1)
        average = {
            "input_tokens": -(-tokens["input"] // turns),
            "cache_read_tokens": read // turns,
            "cache_write_tokens": written // turns,
            "output_tokens": -(-tokens["output"] // turns),
        }
        if (listed := _listed(model, provider, average, time)) is None:
            return None
        return (
            listed[0] * tokens["input"] / (average["input_tokens"] or 1),
            listed[1] * tokens["output"] / (average["output_tokens"] or 1),
        )

    def _override(self, model: str) -> Price | None:
        patterns = sorted((name for name in self._overrides if fnmatchcase(model, name)), key=len)
        return self._overrides.get(model) or (self._overrides[patterns[-1]] if patterns else None)


def _listed(
    model: str, provider: str, usage: dict[str, int], time: float | None
) -> tuple[float, float] | None:
    if not model:
        return None
    import genai_prices

    # `provider` may only name the API's dialect, and gateways put the vendor before the model.
    vendor, _, bare = model.rpartition("/")
    when = None if time is None else datetime.fromtimestamp(time, UTC)
    for name, seller in dict.fromkeys([(model, provider), (model, ""), (bare, vendor), (bare, "")]):
        try:
            found = genai_prices.calc_price(
                genai_prices.Usage(**usage),
                name,
                provider_id=_PROVIDER_IDS.get(seller, seller) or None,
                genai_request_timestamp=when,
            )
        except LookupError:
            continue
        if getattr(found.model_price, "input_mtok", None) is not None:
            return float(found.input_price), float(found.output_price)
    return None
