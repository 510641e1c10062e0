"""The account of a run: a line for each thing that happened, which selects its span."""

from collections.abc import Sequence

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.account import Step, shapers_of
from agent_lib.ui.palette import STATUS_LOOKS, Look, span_look
from agent_lib.ui.text import plain, visible
from agent_lib.ui.timeline import charts
from agent_lib.ui.timeline.reading import Reading

_PAGE_STEPS = 25


def show(reading: Reading, steps: Sequence[Step], name: str) -> None:
    selected = reading.selected
    shown = charts.page_of(list(enumerate(steps)), _PAGE_STEPS, name)
    with st.container(gap=None, key=f"timeline-{name}"):
        for number, step in shown:
            chosen = "-chosen" if selected and selected.id in step.span_ids else ""
            line(reading, step.span.id, _label(step), f"{name}-{number}{chosen}")


def show_shapers(reading: Reading, call: Span, title: str) -> None:
    if shapers := shapers_of(reading.tree, call):
        st.markdown(f"**{title}**")
        show(reading, shapers, "shapers")


def line(reading: Reading, span_id: int, label: str, key: str) -> None:
    """`label` is Markdown."""
    st.button(
        label,
        key=f"timeline-step-{key}",
        type="tertiary",
        width="stretch",
        wrap=True,
        on_click=reading.select,
        args=(span_id,),
    )


def icon(look: Look) -> str:
    return f':color[{look.icon}]{{foreground="{look.color}"}}'


def _label(step: Step) -> str:
    troubled = step.kind in ("error", "pause", "unfinished")
    look = STATUS_LOOKS[step.span.status] if troubled else span_look(step.span)
    actor = plain(excerpt(step.actor, 60))
    parts = [icon(look) + "&nbsp;", actor if step.kind in ("call", "idle") else f"**{actor}**"]
    text = plain(excerpt(step.text, 120))
    parts.append(f":gray[{text}]" if step.kind == "idle" else text)
    if step.within:
        parts.append(f":gray[inside {plain(excerpt(step.within, 40))}]")
    if step.repeats:
        parts.append(f":gray-badge[{formats.count(len(step.span_ids), 'time')}]")
    if step.kind == "injected":
        parts.append(":orange-badge[on purpose]")
    if step.detail:
        parts.append(f"&nbsp;:gray[{plain(visible(step.detail))}]")
    return " ".join(parts)
