"""One measure over time."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from plotly.colors import qualitative

from agent_lib.records import formats
from agent_lib.records.reports import Figures, Grain, UsageReport
from agent_lib.records.usage import Usage
from agent_lib.records.wording import excerpt
from agent_lib.ui.palette import HOOK_LOOKS, KIND_LOOKS, STATUS_LOOKS
from agent_lib.ui.text import chart_text
from agent_lib.ui.usage.summary import percent

PERIOD_FORMATS: dict[Grain, str] = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "month": "%Y-%m"}
_STEPS = {"hour": timedelta(hours=1), "day": timedelta(1), "month": timedelta(30)}
_TICKS = {"hour": "%H:00<br>%b %-d", "day": "%b %-d", "month": "%b %Y"}
_MODELS = 7
_FEWEST_PERIODS = 8

Trace = dict[str, Any]


def show_chart(report: UsageReport) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        measure = st.segmented_control(
            "Measure",
            list(_MEASURES),
            default="Tokens",
            required=True,
            key="measure",
            bind="query-params",
            label_visibility="collapsed",
        )
        st.caption(f"By {report.grain}", width="content")
    figure = figure_of(report, measure)
    if figure.data:
        st.plotly_chart(figure, config={"displayModeBar": False}, key="usage-chart")
    else:
        st.info(f"{measure}: nothing was reported in this period.", icon=":material/info:")


def figure_of(report: UsageReport, measure: str) -> go.Figure:
    traces, axis = _MEASURES[measure]
    starts, step = [period.start for period in report.periods], _STEPS[report.grain]
    width = {"width": step.total_seconds() * 800}
    data = [
        {"x": starts, **(width if trace["type"] == "bar" else {}), **trace}
        for trace in traces(report)
        if any(value is not None for value in trace["y"])
    ]
    # A lone bar would fill the chart.
    earliest = min(starts[0], starts[-1] - step * (_FEWEST_PERIODS - 1))
    ticks = max(round((starts[-1] - earliest) / step / 10), 1)
    layout = {
        "height": 260,
        "margin": {"l": 0, "r": 0, "t": 10, "b": 0},
        "barmode": "stack",
        "hovermode": "x unified",
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {
            "type": "date",
            "range": [earliest - step * 0.6, starts[-1] + step * 0.6],
            "dtick": f"M{ticks}" if report.grain == "month" else ticks * step.total_seconds() * 1e3,
            "tickformat": _TICKS[report.grain],
            "hoverformat": PERIOD_FORMATS[report.grain],
            "fixedrange": True,
        },
        "yaxis": {"rangemode": "tozero", "fixedrange": True, **axis},
    }
    return go.Figure(data, layout)


def _tokens_of(usage: Usage) -> int | None:
    return None if usage.input_tokens is None else usage.input_tokens + (usage.output_tokens or 0)


def _by_model(
    report: UsageReport, value: Callable[[Usage], float | None], words: Callable[[Any], str]
) -> Iterator[Trace]:
    models = report.by["model"]
    ranked = sorted(models, key=lambda name: -(_tokens_of(models[name].usage) or 0))
    groups = [(name, [name]) for name in ranked[:_MODELS]] + [("Other models", ranked[_MODELS:])]
    # By rank, so that a model keeps its colour in a chart that another model is missing from.
    colours = cycle(st.get_option("theme.chartCategoricalColors") or qualitative.Plotly)
    for (label, names), colour in zip(groups, colours, strict=False):
        values = [
            value(Usage.total(period.models[n].usage for n in names if n in period.models))
            for period in report.periods
        ]
        series = _series(chart_text(excerpt(label, 40)), values, words)
        yield {"type": "bar", "marker": {"color": colour}, **series}


def _series(name: str, values: list[float | None], words: Callable[[Any], str]) -> Trace:
    texts = [chart_text(words(value)) for value in values]
    return {"name": name, "y": values, "customdata": texts, "hovertemplate": "%{customdata}"}


def _line(
    report: UsageReport,
    name: str,
    value: Callable[[Figures], float | None],
    words: Callable[[Any], str],
    colour: str,
    dash: str = "solid",
) -> Trace:
    series = _series(name, [value(period.runs) for period in report.periods], words)
    line = {"color": colour, "dash": dash}
    return {"type": "scatter", "mode": "lines+markers", "line": line, **series}


def _runs(report: UsageReport) -> Iterator[Trace]:
    failed: list[float | None] = [period.runs.errors for period in report.periods]
    rest: list[float | None] = [period.runs.count - period.runs.errors for period in report.periods]
    for name, values, look in (
        ("Not failed", rest, KIND_LOOKS["model"]),
        ("Failed", failed, STATUS_LOOKS["failed"]),
    ):
        series = _series(name, values, "{:,}".format)
        yield {"type": "bar", "marker": {"color": look.color}, **series}


def _latency(report: UsageReport) -> Iterator[Trace]:
    colour, slow = KIND_LOOKS["model"].color, HOOK_LOOKS["wrap_model_call"].color
    yield _line(report, "Median run", lambda each: each.p50, formats.duration, colour)
    yield _line(report, "p95", lambda each: each.p95, formats.duration, slow, "dash")
    yield _line(report, "p99", lambda each: each.p99, formats.duration, slow, "dot")


def _rates(report: UsageReport) -> Iterator[Trace]:
    red, orange = STATUS_LOOKS["failed"].color, STATUS_LOOKS["paused"].color
    yield _line(report, "Failed", lambda each: each.error_rate, percent, red)
    yield _line(report, "Fell back", lambda e: e.fallback_rate, percent, orange, "dash")


_MEASURES: dict[str, tuple[Callable[[UsageReport], Iterator[Trace]], dict[str, str]]] = {
    "Tokens": (lambda report: _by_model(report, _tokens_of, formats.tokens), {}),
    "Cost": (
        lambda report: _by_model(report, lambda usage: usage.cost, formats.cost),
        {"tickprefix": "$", "exponentformat": "none"},
    ),
    "Runs": (_runs, {}),
    "Latency": (_latency, {"ticksuffix": " s", "exponentformat": "none"}),
    "Errors and fallbacks": (_rates, {"tickformat": ".0%"}),
}
