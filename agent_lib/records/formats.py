"""Durations, ages, tokens and costs in words, for pages and commands alike."""

import time
from datetime import datetime

from agent_lib.records.usage import Usage

NOT_REPORTED = "not reported"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "—"
    if round(seconds * 1e6) < 1000:
        return f"{max(seconds, 0) * 1e6:.0f} µs"
    if round(seconds * 1e3) < 1000:
        return f"{seconds * 1e3:.3g} ms"
    if round(seconds, 1) < 60:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours < 24 else f"{hours // 24} d {hours % 24} h"


def age(timestamp: float, now: float | None = None) -> str:
    """How long ago, or the date once that is more than 30 days."""
    seconds = (time.time() if now is None else now) - timestamp
    if seconds < 60:
        return "just now"
    if seconds < 3600:
        return f"{seconds // 60:.0f} min ago"
    if seconds < 86_400:
        return f"{seconds // 3600:.0f} h ago"
    if seconds < 31 * 86_400:
        return f"{count(int(seconds // 86_400), 'day')} ago"
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d}"


def moment(timestamp: float) -> str:
    """In this machine's time zone."""
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tokens(number: int | None) -> str:
    return NOT_REPORTED if number is None else f"{number:,}"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return "no price"
    if dollars == 0 or dollars >= 0.995:
        return f"${dollars:,.2f}"
    if dollars < 1e-6:
        return "<$0.000001"
    whole, _, fraction = f"{dollars:.{4 if dollars >= 0.001 else 6}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def usage_summary(usage: Usage) -> str:
    """One line that also says what its totals leave out."""
    if usage.input_tokens is None and usage.output_tokens is None:
        return f"tokens {NOT_REPORTED}"
    parts = [
        _side(usage.input_tokens, "in", usage.cached_tokens, "cached"),
        _side(usage.output_tokens, "out", usage.reasoning_tokens, "reasoning"),
    ]
    if usage.cost is not None:
        parts.append(cost(usage.cost))
        if usage.unpriced:
            parts.append(f"no price for {count(usage.unpriced, 'call')}")
    if usage.unreported:
        parts.append(f"tokens {NOT_REPORTED} for {count(usage.unreported, 'call')}")
    return " · ".join(parts)


def _side(total: int | None, direction: str, part: int | None, kind: str) -> str:
    if total is None:
        return f"{direction}put {NOT_REPORTED}"
    return f"{total:,} {direction}" + (f" ({part:,} {kind})" if part else "")
