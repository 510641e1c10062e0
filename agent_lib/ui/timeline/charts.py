"""What the page's charts share: their frame, their hover text, paging and selecting a span."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, TypeVar

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.account import injected
from agent_lib.tracing.tree import public_changes
from agent_lib.ui.palette import STATUS_LOOKS, span_look
from agent_lib.ui.text import chart_text
from agent_lib.ui.timeline.reading import Reading

T = TypeVar("T")
Figure = dict[str, Any]

MUTED = "#7C8491"
RULE = "rgba(124,132,145,0.2)"
CLEAR = "rgba(0,0,0,0)"
# Plotly would fade every point but the clicked one.
UNFADED = {"selected": {"marker": {"opacity": 1}}, "unselected": {"marker": {"opacity": 1}}}
PAGE_ROWS = 80

_ROW_PIXELS = 24
_BANDS = ("rgba(124,132,145,0.04)", "rgba(124,132,145,0.1)")
_HIGHLIGHT = "rgba(79,107,237,0.2)"


def show(reading: Reading, figure: Figure, name: str, alt: str) -> None:
    """Draw a figure whose points carry span ids as their `customdata`."""
    # A new key after each click clears Plotly's own selection, so any point can be clicked next.
    clicks = f"timeline-{name}-clicks"
    key = f"timeline-{name}-{st.session_state.get(clicks, 0)}"

    def choose() -> None:
        st.session_state[clicks] = st.session_state.get(clicks, 0) + 1
        for point in st.session_state[key].selection.points:
            if point.get("customdata"):
                reading.select(int(point["customdata"]))

    st.plotly_chart(
        figure,
        key=key,
        on_select=choose,
        selection_mode="points",
        config={"displayModeBar": False},
        alt=alt,
    )


def page_of(items: Sequence[T], size: int, name: str, holding: int | None = None) -> Sequence[T]:
    """One page of many items. It opens at the page that holds the item with index `holding`."""
    if len(items) <= size:
        return items
    first = (holding or 0) // size + 1
    with st.container(horizontal=True, vertical_alignment="center"):
        key = f"timeline-{name}-page-{st.query_params.get('run')}-{holding}"
        page = st.pagination(-(-len(items) // size), default=first, key=key, width="stretch")
        start = (page - 1) * size
        st.caption(
            f"{start + 1:,} to {min(start + size, len(items)):,} of {len(items):,}", width="content"
        )
    return items[start : start + size]


def ink() -> str:
    """The theme's text colour. Plotly's own is too faint for rows of names."""
    return _themed("textColor")


def paper() -> str:
    return _themed("backgroundColor")


def _themed(option: str) -> str:
    return str(st.get_option(f"theme.{st.context.theme.type or 'light'}.{option}"))


def color(reading: Reading, span: Span) -> str:
    if reading.tree.raised(span) or reading.tree.paused_here(span):
        return STATUS_LOOKS[span.status].color
    return span_look(span).color


def outcome(reading: Reading, span: Span) -> str:
    """How a span ended, if that is news. A wrap hook is not marked for what passed through it."""
    if injected(reading.run, span) and (span.kind == "guard" or reading.tree.raised(span)):
        return "✕ injected fault"
    if span.status == "ok" or span.id in reading.idle:
        return ""
    if span.status == "error" and not reading.tree.raised(span):
        return ""
    look = STATUS_LOOKS[span.status]
    code = span.model and span.model.status_code
    return f"{look.symbol} {code or look.label.lower()}"


def hover(reading: Reading, span: Span) -> str:
    tree = reading.tree
    timing = formats.duration(tree.seconds(span))
    if tree.children(span):
        timing += f", of which its own: {formats.duration(tree.own_seconds(span))}"
    lines = [" · ".join(filter(None, [span_look(span).label, timing, outcome(reading, span)]))]
    if span.model:
        lines.append(formats.usage_summary(span.model.usage))
    lines += [change.summary for change in public_changes(span)[:5]]
    if tree.raised(span):
        lines.append(span.error or "")
    title = f"<b>{span.id}. {chart_text(excerpt(span.name, 60))}</b>"
    return "<br>".join([title, *(chart_text(excerpt(line, 80)) for line in lines)])


def tinted(text: str, color: str) -> str:
    return f'<span style="color:{color}">{text}</span>'


def aside(text: str) -> str:
    return f'<span style="font-size:11px;color:{MUTED}">{text}</span>'


def texts(items: Sequence[tuple[float, float, str]], position: str) -> dict[str, Any]:
    """A trace of labels, each at its x and y."""
    return {
        "type": "scatter",
        "mode": "text",
        "x": [x for x, _, _ in items],
        "y": [y for _, y, _ in items],
        "text": [text for _, _, text in items],
        "textposition": position,
        "textfont": {"size": 13, "color": ink()},
        "hoverinfo": "skip",
    }


def row_targets(reading: Reading, rows: Sequence[tuple[int, Span]]) -> dict[str, Any]:
    """Clear bars from 0 to 1, so that a whole row answers to the pointer."""
    return {
        "type": "bar",
        "name": "spans",
        "orientation": "h",
        "y": [y for y, _ in rows],
        "x": [1] * len(rows),
        "width": 1,
        "marker": {"color": CLEAR, "line": {"width": 0}},
        "customdata": [span.id for _, span in rows],
        "hovertext": [hover(reading, span) for _, span in rows],
        "hoverinfo": "text",
    }


def row_layout(
    reading: Reading, rows: Sequence[tuple[int, Span]], count: int, top: int
) -> dict[str, Any]:
    """Room for `count` rows, with a band behind every other model round and the selection."""
    shapes = []
    for number, group in groupby(rows, lambda row: reading.tree.rounds[row[1].id]):
        ys = [y for y, _ in group]
        if number:
            shapes.append(_stripe(ys[0] - 0.45, ys[-1] + 0.45, _BANDS[number % 2]))
    selected = reading.selected
    shapes += [_stripe(y - 0.5, y + 0.5, _HIGHLIGHT) for y, span in rows if span is selected]
    return {
        "height": count * _ROW_PIXELS + top + 4,
        "margin": {"l": 0, "r": 0, "t": top, "b": 4, "pad": 0},
        "barmode": "overlay",
        "showlegend": False,
        "dragmode": False,
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "shapes": shapes,
        "yaxis": {"range": [count - 0.5, -0.5], "visible": False, "fixedrange": True},
    }


def _stripe(top: float, bottom: float, fill: str) -> dict[str, Any]:
    """A band across the whole width of a chart."""
    place = {"xref": "paper", "x0": 0, "x1": 1, "y0": top, "y1": bottom}
    return {"type": "rect", "layer": "below", "fillcolor": fill, "line": {"width": 0}, **place}
