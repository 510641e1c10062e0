"""Token counts and cost. `None` means not reported, which is not zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

N = TypeVar("N", int, float)

# Keys in a chat model's `metadata` through which a configured model describes itself to the trace.
MODEL_LABEL = "hookline_model"
MODEL_PRICE = "hookline_price"
"""Dollars for a million tokens: `{"input": 1.0, "output": 2.0, "cached_input": 0.1}`."""
MODEL_SCRIPTED = "hookline_scripted"


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    """A part of `input_tokens`."""
    reasoning_tokens: int | None = None
    """A part of `output_tokens`."""
    cost: float | None = None
    """US dollars."""
    unreported: int = 0
    """Model attempts whose tokens are missing from these counts."""
    unpriced: int = 0
    """Model attempts that reported tokens but have no price."""

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> Self:
        parts = list(usages)
        return cls(
            input_tokens=_sum(part.input_tokens for part in parts),
            output_tokens=_sum(part.output_tokens for part in parts),
            cached_tokens=_sum(part.cached_tokens for part in parts),
            reasoning_tokens=_sum(part.reasoning_tokens for part in parts),
            cost=_sum(part.cost for part in parts),
            unreported=sum(part.unreported for part in parts),
            unpriced=sum(part.unpriced for part in parts),
        )


def _sum(values: Iterable[N | None]) -> N | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
