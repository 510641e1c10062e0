"""The tokens and cost of one model attempt."""

from collections.abc import Mapping, Sequence
from typing import Any

from agent_lib.records.usage import MODEL_PRICE, MODEL_SCRIPTED, Usage

Reported = Mapping[str, Any]


def true_total(summed: Reported | None, chunks: Sequence[Reported]) -> Reported | None:
    """LangChain adds up the usage of all chunks, but some providers repeat it on each."""
    inputs = [chunk for chunk in chunks if chunk.get("input_tokens")]
    if len(inputs) > 1:
        return inputs[-1]
    if summed is None and chunks:
        return chunks[-1]
    return summed


def usage_of(reported: Reported | None, model_id: str | None, metadata: Mapping[str, Any]) -> Usage:
    if not reported:
        return Usage(unreported=1)
    tokens_in, tokens_out = reported["input_tokens"], reported["output_tokens"]
    details = reported.get("input_token_details", {})
    cached = details.get("cache_read")
    reasoning = reported.get("output_token_details", {}).get("reasoning")
    cost: float | None
    if price := metadata.get(MODEL_PRICE):
        cached_price = price.get("cached_input")
        saving = 0 if cached_price is None else (cached or 0) * (price["input"] - cached_price)
        cost = (tokens_in * price["input"] + tokens_out * price["output"] - saving) / 1e6
    elif metadata.get(MODEL_SCRIPTED):
        cost = 0.0
    else:
        cost = _list_price(model_id, tokens_in, tokens_out, cached, details.get("cache_creation"))
    return Usage(tokens_in, tokens_out, cached, reasoning, cost, unpriced=int(cost is None))


def _list_price(
    model_id: str | None, tokens_in: int, tokens_out: int, read: int | None, written: int | None
) -> float | None:
    if not model_id:
        return None
    import genai_prices  # Half a second, which scripted and self-priced models never need.

    usage = genai_prices.Usage(
        input_tokens=tokens_in,
        output_tokens=tokens_out,
        cache_read_tokens=read or 0,
        cache_write_tokens=written or 0,
    )
    try:
        return float(genai_prices.calc_price(usage, model_id).total_price)
    except (LookupError, ValueError):
        return None
