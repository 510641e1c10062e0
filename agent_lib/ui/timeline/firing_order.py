"""The firing order: a lane for each middleware and a row for each step, whatever time it took."""

from collections.abc import Sequence
from itertools import groupby

import streamlit as st

from agent_lib.records.runs import Outline
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt
from agent_lib.ui import shell
from agent_lib.ui.palette import span_look
from agent_lib.ui.text import chart_text
from agent_lib.ui.timeline import charts
from agent_lib.ui.timeline.reading import Reading

# The x axis runs from 0 to 1, with the rounds before the lanes and the hooks' names after them.
_LANES_FROM, _LANES_TO = 0.1, 0.62
_LAST_LANES = {"model": "Model", "tool": "Tools", "guard": "Hookline"}


def show(reading: Reading, hidden: frozenset[int]) -> None:
    spans = [span for span in reading.tree.spans if span.id not in hidden]
    at = next((n for n, span in enumerate(spans) if span is reading.selected), None)
    page = charts.page_of(spans, charts.PAGE_ROWS, "order", at)
    outline = shell.hookline().traces.outline(reading.run.run_id)
    charts.show(reading, figure(reading, page, outline), "order", "Firing order of the run")
    st.caption("Lanes are in the order of the stack. A hollow step changed nothing. Click a row.")


def figure(reading: Reading, spans: Sequence[Span], outline: Outline) -> charts.Figure:
    rows = list(enumerate(spans))
    used = {_lane(reading, span): span.kind for span in spans}
    order = {layer.name: at for at, layer in enumerate(outline.middleware)}
    kinds = ["hook", *_LAST_LANES]
    lanes = sorted(used, key=lambda lane: (kinds.index(used[lane]), order.get(lane, len(order))))
    step = (_LANES_TO - _LANES_FROM) / max(len(lanes), 1)
    xs = {lane: _LANES_FROM + (at + 0.5) * step for at, lane in enumerate(lanes)}
    titles = [_short(lane, 26) for lane in lanes]
    colors = [charts.color(reading, span) for span in spans]
    idle = [span.id in reading.idle for span in spans]
    steps = {
        "type": "scatter",
        "name": "steps",
        "mode": "lines+markers+text",
        "x": [xs[_lane(reading, span)] for span in spans],
        "y": [y for y, _ in rows],
        "text": [str(span.id) for span in spans],
        "textfont": {
            "size": 11 if max((span.id for span in spans), default=0) < 1000 else 8,
            "color": [charts.ink() if hollow else "white" for hollow in idle],
        },
        "line": {"color": "rgba(124,132,145,0.45)", "width": 1},
        "marker": {
            "size": 21,
            "opacity": 1,
            "color": [
                charts.paper() if hollow else c for hollow, c in zip(idle, colors, strict=True)
            ],
            "line": {"color": colors, "width": 1.5},
        },
        "hoverinfo": "skip",
        **charts.UNFADED,
    }
    firsts = (next(group) for _, group in groupby(rows, lambda row: reading.tree.rounds[row[1].id]))
    rounds = [
        (0, y, charts.tinted(f"Round {number}", charts.MUTED))
        for y, span in firsts
        if (number := reading.tree.rounds[span.id])
    ]
    names = [(_LANES_TO + 0.01, y, _name(reading, span)) for y, span in rows]
    return {
        "data": [
            steps,
            charts.texts(rounds, "middle right"),
            charts.texts(names, "middle right"),
            charts.row_targets(reading, rows),
        ],
        "layout": {
            **charts.row_layout(
                reading, rows, len(rows), 24 + 4 * max(map(len, titles), default=0)
            ),
            "xaxis": {
                "range": [-0.005, 1.005],
                "side": "top",
                "tickvals": list(xs.values()),
                "ticktext": list(map(chart_text, titles)),
                "tickangle": -40,
                "tickfont": {"size": 12, "color": charts.ink()},
                "showgrid": True,
                "gridcolor": charts.RULE,
                "zeroline": False,
                "fixedrange": True,
            },
        },
    }


def _lane(reading: Reading, span: Span) -> str:
    if span.kind != "hook":
        return _LAST_LANES[span.kind]
    caller = reading.tree.caller(span)
    return f"{span.agent or caller.name}: {span.name}" if caller else span.name


def _name(reading: Reading, span: Span) -> str:
    look = span_look(span)
    name = chart_text(_short(span.name, 18))
    if span.id in reading.idle:
        name = charts.tinted(name, charts.MUTED)
    outcome = charts.tinted(charts.outcome(reading, span), charts.color(reading, span))
    return (
        f"{charts.tinted(look.symbol, look.color)} {name} {charts.aside(span.hook or '')} {outcome}"
    )


def _short(name: str, length: int) -> str:
    return excerpt(name.replace("Middleware", "") or name, length)
