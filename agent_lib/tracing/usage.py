"""The tokens and cost of one model attempt."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from langchain_core.messages.ai import add_usage

from agent_lib.records.usage import MODEL_PRICE, MODEL_SCRIPTED, Usage

Reported = Mapping[str, Any]

# OpenAI puts the service tier before a name, and Anthropic splits writes by how long they last.
_READ = ("cache_read",)
_WRITTEN = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


def true_total(summed: Reported | None, chunks: Sequence[Any]) -> Reported | None:
    """LangChain adds up the usage of all chunks, but some providers repeat it on each."""
    if sum(1 for chunk in chunks if chunk.get("input_tokens")) > 1:
        running: Reported = reduce(_highest, chunks)
        return running
    return reduce(add_usage, chunks, None) if summed is None else summed


def _highest(one: Any, other: Any) -> Any:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return {name: _highest(one.get(name), other.get(name)) for name in {*one, *other}}
    return other if one is None else one if other is None else max(one, other)


def usage_of(reported: Reported | None, model_id: str | None, metadata: Mapping[str, Any]) -> Usage:
    reported = reported or {}
    if reported.get("total_cost") == 0:
        # LangChain's own cache answered, and repeats the usage of the call that filled it.
        return Usage(0, 0, cost=0.0)
    tokens_in, tokens_out = reported.get("input_tokens") or 0, reported.get("output_tokens") or 0
    if not tokens_in and not tokens_out:  # Some servers send zeros for what they do not count.
        return Usage(unreported=1)
    details = reported.get("input_token_details") or {}
    cached = _part(details, _READ)
    reasoning = _part(reported.get("output_token_details") or {}, ("reasoning",))
    cost: float | None
    if price := metadata.get(MODEL_PRICE):
        cost = _own_price(price, tokens_in, tokens_out, min(cached or 0, tokens_in))
    elif metadata.get(MODEL_SCRIPTED):
        cost = 0.0
    else:
        cost = _list_price(model_id, tokens_in, tokens_out, cached, _part(details, _WRITTEN))
    return Usage(tokens_in, tokens_out, cached, reasoning, cost, unpriced=int(cost is None))


def _part(details: Reported, endings: tuple[str, ...]) -> int | None:
    found = [n for name, n in details.items() if name.endswith(endings) and n is not None]
    return sum(found) if found else None


def _own_price(price: Any, tokens_in: int, tokens_out: int, cached: int) -> float | None:
    """None for a price that a user's own metadata gives in another shape."""
    try:
        reduced = price["input"] if price.get("cached_input") is None else price["cached_input"]
        paid = (tokens_in - cached) * price["input"] + cached * reduced
        return float((paid + tokens_out * price["output"]) / 1e6)
    except (AttributeError, KeyError, TypeError):
        return None


def _list_price(
    model_id: str | None, tokens_in: int, tokens_out: int, read: int | None, written: int | None
) -> float | None:
    if not model_id:
        return None
    import genai_prices  # Half a second, which scripted and self-priced models never need.

    try:
        usage = genai_prices.Usage(
            input_tokens=tokens_in,
            output_tokens=tokens_out,
            cache_read_tokens=read or 0,
            cache_write_tokens=written or 0,
        )
        return float(genai_prices.calc_price(usage, model_id).total_price)
    except (LookupError, ValueError):
        return None
