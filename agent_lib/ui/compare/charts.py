"""Outcomes, times and costs by contender."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.comparisons import Score
from agent_lib.records.wording import excerpt
from agent_lib.ui.palette import KIND_LOOKS, STATUS_LOOKS
from agent_lib.ui.text import chart_text

Series = tuple[str, str, Callable[[Score], float | None]]
"""A name, a colour and each contender's value."""

_BLUE, _GRAY = KIND_LOOKS["model"].color, STATUS_LOOKS["stopped"].color
_GREEN, _RED = STATUS_LOOKS["ok"].color, STATUS_LOOKS["error"].color

_OUTCOMES: list[Series] = [
    ("Answered", _GREEN, lambda s: s.answered - s.rescued),
    ("Answered after falling back", _BLUE, lambda s: s.rescued),
    ("No answer", _RED, lambda s: s.runs - s.answered),
]
_TOTAL: list[Series] = [
    ("p50", _BLUE, lambda s: s.seconds.p50),
    ("p95", _GRAY, lambda s: s.seconds.p95),
    ("Lost to failures, a run", _RED, lambda s: s.lost_seconds / s.runs if s.runs else None),
]
_FIRST_TOKEN: list[Series] = [
    ("p50", _BLUE, lambda s: s.first_token.p50),
    ("p95", _GRAY, lambda s: s.first_token.p95),
]
_COST: list[Series] = [
    ("In all", _BLUE, lambda s: s.usage.cost),
    ("Lost to failures", _RED, lambda s: s.lost_cost or None),
]
_TOKENS: list[Series] = [
    ("Input", _GRAY, lambda s: s.usage.input_tokens),
    ("Output", _BLUE, lambda s: s.usage.output_tokens),
]


def show(scores: Sequence[Score]) -> None:
    charts: list[tuple[str, list[Series], Callable[[Any], str], bool]] = [
        ("Runs", _OUTCOMES, formats.tokens, True),
        ("Total time", _TOTAL, formats.duration, False),
        ("Time to first token", _FIRST_TOKEN, formats.duration, False),
        ("Tokens", _TOKENS, formats.tokens, True),
    ]
    if any(each.usage.cost for each in scores):
        charts.append(("Known cost", _COST, formats.cost, False))
    for at in range(0, len(charts), 2):
        for column, chart in zip(st.columns(2), charts[at : at + 2], strict=False):
            title = chart[0]
            column.markdown(f"**{title}**")
            column.plotly_chart(
                _bars(scores, *chart[1:]),
                config={"displayModeBar": False},
                alt=f"{title}, by contender",
            )


def _bars(
    scores: Sequence[Score], series: list[Series], words: Callable[[Any], str], stacked: bool
) -> dict[str, Any]:
    names = [
        chart_text(f"{at + 1}. {excerpt(each.contender.label, 26)}")
        for at, each in enumerate(scores)
    ]
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": names,
            "x": [value(each) for each in scores],
            "text": [chart_text(words(value(each))) if value(each) else "" for each in scores],
            "textposition": "inside" if stacked else "outside",
            "textangle": 0,
            "cliponaxis": False,
            "marker": {"color": color},
            "hovertemplate": f"%{{y}}<br>{name}: %{{text}}<extra></extra>",
        }
        for name, color, value in series
    ]
    layout = {
        "barmode": "stack" if stacked else "group",
        "height": 70 + len(scores) * (36 if stacked else 18 * len(series)),
        "margin": {"l": 0, "r": 56, "t": 30, "b": 0},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1, "traceorder": "normal"},
        "xaxis": {"visible": False, "fixedrange": True, "rangemode": "tozero"},
        "yaxis": {"autorange": "reversed", "type": "category", "fixedrange": True},
    }
    return {"data": bars, "layout": layout}
