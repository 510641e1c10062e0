"""The waterfall: a row for each span, with its own time solid and its children's pale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.clock import Wait
from agent_lib.ui.palette import STATUS_LOOKS, span_look
from agent_lib.ui.text import chart_text
from agent_lib.ui.timeline import charts
from agent_lib.ui.timeline.reading import Reading

# The x axis runs from 0 to 1. Names, bars and figures each have a part of it.
_BARS_FROM, _BARS_TO = 0.45, 0.84
_THINNEST = 0.003


@dataclass(frozen=True)
class Row:
    span: Span
    depth: int


def rows_of(reading: Reading, hidden: frozenset[int]) -> list[Row | Wait]:
    rows: list[Row | Wait] = []
    waits = list(reading.clock.waits)
    depths: dict[int | None, int] = {}
    for span, _ in reading.tree.walk():
        while waits and waits[0].end <= span.start:
            rows.append(waits.pop(0))
        depth = depths.get(span.parent_id, 0)
        depths[span.id] = depth + (span.id not in hidden)
        if span.id not in hidden:
            rows.append(Row(span, depth))
    return [*rows, *waits]


def show(reading: Reading, hidden: frozenset[int]) -> None:
    rows = rows_of(reading, hidden)
    selected = reading.selected
    at = next((n for n, r in enumerate(rows) if isinstance(r, Row) and r.span is selected), None)
    page = charts.page_of(rows, charts.PAGE_ROWS, "waterfall", at)
    charts.show(reading, figure(reading, page), "waterfall", "Waterfall of the run")
    st.caption(
        "Solid is a span's own time, and pale is the time of what it called. A model's row has "
        "its tokens, in→out. Click a row."
    )


def figure(reading: Reading, rows: Sequence[Row | Wait]) -> charts.Figure:
    tree, clock = reading.tree, reading.clock
    placed = [(y, row) for y, row in enumerate(rows) if isinstance(row, Row)]
    waits = [(y, row) for y, row in enumerate(rows) if isinstance(row, Wait)]
    ys, spans = [y for y, _ in placed], [row.span for _, row in placed]
    first = min((clock(span.start) for span in spans), default=0.0)
    length = max((clock(tree.end(span)) - first for span in spans), default=0.0) or 1e-6

    def x(seconds: float) -> float:
        return _BARS_FROM + (seconds - first) / length * (_BARS_TO - _BARS_FROM)

    def bars(name: str, parts: list[tuple[int, Span, float, float]], alpha: float) -> Any:
        return {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "y": [y for y, *_ in parts],
            "base": [x(clock(start)) for _, _, start, _ in parts],
            "x": [max(x(clock(end)) - x(clock(start)), _THINNEST) for _, _, start, end in parts],
            "width": 0.56,
            "marker": {"color": [charts.color(reading, span) for _, span, _, _ in parts]},
            "opacity": alpha,
            "hoverinfo": "skip",
            **charts.UNFADED,
        }

    pairs = list(zip(ys, spans, strict=True))
    whole = [(y, span, span.start, tree.end(span)) for y, span in pairs]
    own = [(y, span, *part) for y, span in pairs for part in tree.own_intervals(span)[:50]]
    indent = min(0.018, 0.16 / max((row.depth + 1 for _, row in placed), default=1))
    names = [(row.depth * indent, y, _name(reading, row.span)) for y, row in placed]
    names += [(0, y, _waited(wait)) for y, wait in waits]
    layout = charts.row_layout(reading, pairs, len(rows), top=26)
    layout["shapes"] += [_cut(x(clock(wait.start)), y) for y, wait in waits]
    ticks = _ticks(first, length)
    return {
        "data": [
            bars("total time", whole, 0.22),
            bars("own time", own, 1),
            charts.texts(names, "middle right"),
            charts.texts([(1, y, _figures(reading, span)) for y, span in pairs], "middle left"),
            charts.row_targets(reading, pairs),
        ],
        "layout": {
            **layout,
            "xaxis": {
                "range": [-0.005, 1.005],
                "side": "top",
                "tickvals": [x(tick) for tick in ticks],
                "ticktext": [formats.duration(tick) if tick else "0" for tick in ticks],
                "tickangle": 0,
                "showgrid": True,
                "gridcolor": charts.RULE,
                "zeroline": False,
                "fixedrange": True,
            },
        },
    }


def _name(reading: Reading, span: Span) -> str:
    name = chart_text(excerpt(span.name, 28))
    if span.id in reading.idle:
        name = charts.tinted(name, charts.MUTED)
    elif span.kind in ("hook", "guard"):
        name = f"<b>{name}</b>"
    symbol = charts.tinted(span_look(span).symbol, span_look(span).color)
    return f"{symbol} {name} {charts.aside(span.hook or span.kind)}"


def _figures(reading: Reading, span: Span) -> str:
    time = charts.tinted(formats.duration(reading.tree.seconds(span)), charts.MUTED)
    if outcome := charts.outcome(reading, span):
        return f"{charts.tinted(outcome, charts.color(reading, span))}  {time}"
    if span.model:
        usage = span.model.usage
        if usage.input_tokens is not None and usage.output_tokens is not None:
            return f"{usage.input_tokens:,}→{usage.output_tokens:,}  {time}"
    return time


def _waited(wait: Wait) -> str:
    time = formats.duration(wait.seconds)
    text = f"Waited {time} for a person" if wait.for_person else f"Continued {time} later"
    look = STATUS_LOOKS["paused"]
    return charts.tinted(f"{look.symbol} <i>{text} (not to scale)</i>", look.color)


def _cut(x: float, y: int) -> dict[str, Any]:
    line = {"color": STATUS_LOOKS["paused"].color, "width": 3, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "y0": y - 0.5, "y1": y + 0.5, "line": line}


def _ticks(first: float, length: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10(length / 4))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if length / (unit * n) <= 4.5)
    start, end = math.ceil(first / step), math.floor((first + length) / step)
    return [n * step for n in range(start, end + 1)]
