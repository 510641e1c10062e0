"""The totals, and what they leave out."""

from collections.abc import Iterable

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.reports import MISSING_PRICE_FIX, MISSING_TOKENS_FIX, UsageReport
from agent_lib.records.wording import excerpt
from agent_lib.ui.text import plain

_NAMED = 3
_HELP = {"Median run": "Of completed runs, without waiting for a person, and to within 5%."}


def percent(share: float | None) -> str:
    if share is None:
        return "—"
    return "<0.1%" if 0 < share < 0.001 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def show_summary(report: UsageReport) -> None:
    total, usage = report.total, report.total.usage
    some_tokens = "≥ " if usage.unreported and usage.input_tokens is not None else ""
    some_cost = "≥ " if (usage.unreported or usage.unpriced) and usage.cost is not None else ""
    cost = formats.cost(usage.cost) if usage.cost is not None or usage.unpriced else "—"
    latency = f"p95 {formats.duration(total.p95)} · p99 {formats.duration(total.p99)}"
    tiles = (
        ("Runs", f"{total.count:,}", formats.count(total.model_calls, "model call")),
        (
            "Input tokens",
            some_tokens + _tokens(usage.input_tokens),
            _part(usage.cached_tokens, "cached"),
        ),
        (
            "Output tokens",
            some_tokens + _tokens(usage.output_tokens),
            _part(usage.reasoning_tokens, "reasoning"),
        ),
        ("Cost", some_cost + cost, "US dollars"),
        ("Median run", formats.duration(total.p50), latency if total.p50 else "none completed"),
        ("Failed", percent(total.error_rate), formats.count(total.errors, "run")),
        ("Fell back", percent(total.fallback_rate), formats.count(total.fallbacks, "run")),
    )
    with st.container(horizontal=True, border=True, horizontal_alignment="distribute"):
        for label, value, detail in tiles:
            with st.container(width="content", gap=None):
                st.metric(label, plain(value), width="content", help=_HELP.get(label))
                st.caption(detail, width="content")
    with st.container(gap="xxsmall"):
        _show_gaps(report)


def _tokens(number: int | None) -> str:
    if number is None or number < 10_000_000:
        return formats.tokens(number)
    return f"{number / 1e6:,.1f} M"


def _part(number: int | None, kind: str) -> str:
    return f"{kind} {formats.NOT_REPORTED}" if number is None else f"{_tokens(number)} {kind}"


def _show_gaps(report: UsageReport) -> None:
    total, models = report.total, report.by["model"].items()
    if number := total.usage.unreported:
        names = _names(name for name, figures in models if figures.usage.unreported)
        _show_gap(
            f"Tokens not reported for {formats.count(number, 'call')} to {names}",
            f"{MISSING_TOKENS_FIX} A call that was stopped or cut off reports none either.",
        )
    if number := total.usage.unpriced:
        names = _names(name for name, figures in models if figures.usage.unpriced)
        _show_gap(
            f"No price for {formats.count(number, 'call')} to {names}",
            f"{MISSING_PRICE_FIX} It applies to the runs that follow.",
        )
    if total.scripted:
        st.caption(
            f"{total.scripted:,} of {total.model_calls:,} model calls went "
            "to a scripted model. It counts words as tokens, and costs nothing."
        )


def _show_gap(label: str, fix: str) -> None:
    st.expander(plain(label), icon=":material/warning:", type="compact").markdown(plain(fix))


def _names(names: Iterable[str]) -> str:
    listed = [excerpt(name, 40) for name in names]
    more = f" and {len(listed) - _NAMED:,} more" if len(listed) > _NAMED else ""
    return ", ".join(listed[:_NAMED]) + more
