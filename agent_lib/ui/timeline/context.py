"""The size of the context over a thread, and the tokens that each middleware added or saved."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.wording import excerpt
from agent_lib.tracing.context_size import ContextGrowth, ContextSize, Effect
from agent_lib.ui import shell
from agent_lib.ui.palette import HOOK_LOOKS, KIND_LOOKS
from agent_lib.ui.text import chart_text
from agent_lib.ui.timeline import cards, charts
from agent_lib.ui.timeline.reading import Reading

_KEPT = "timeline-context"
_MOST_BARS = 120
_PARTS = {
    "system_prompt": ("System prompt", HOOK_LOOKS["wrap_model_call"].color),
    "tool_schemas": ("Tool schemas", HOOK_LOOKS["wrap_tool_call"].color),
    "history": ("History", HOOK_LOOKS["before_model"].color),
    "tool_results": ("Tool results", KIND_LOOKS["tool"].color),
}


def show(reading: Reading) -> None:
    growth = _growth(reading)
    if not growth.sizes:
        st.caption("The agent has sent its model nothing in this thread.")
        return
    run_id = reading.run.run_id
    st.plotly_chart(
        figure(growth.sizes, run_id),
        config={"displayModeBar": False},
        alt="Estimated context size of each model call in the thread",
    )
    st.caption(
        "The coloured parts are **estimates** from the kinds of character, without images and "
        "files. A dot is the provider's own count, where it gave one."
        + ("" if growth.complete else " The thread's earliest turns are left out.")
    )
    if growth.effects:
        st.markdown("**Estimated tokens added or saved**")
        names = dict.fromkeys(effect.middleware for effect in growth.effects)
        cards.show(cards.table([_row(name, growth.effects, run_id) for name in names]))
        st.caption("Each change counts once, however many later requests carry it.")
    else:
        st.caption("No hook has changed the size of this thread's context.")


def figure(sizes: Sequence[ContextSize], run_id: str) -> charts.Figure:
    xs = list(range(1, len(sizes) + 1))
    # Hundreds of bars would be thinner than a pixel, and slow to draw.
    few = len(sizes) <= _MOST_BARS
    parts: list[dict[str, Any]] = [
        {
            "name": label,
            "x": xs,
            "y": [getattr(size, name) for size in sizes],
            "hovertemplate": "about %{y:,}",
            **(
                {"type": "bar", "marker": {"color": color}}
                if few
                else {"stackgroup": "parts", "fillcolor": color, "mode": "none"}
            ),
        }
        for name, (label, color) in _PARTS.items()
    ]
    reported = {
        "name": "Reported",
        "mode": "markers",
        "x": xs,
        "y": [size.reported for size in sizes],
        "marker": {"color": charts.ink(), "size": 7 if few else 2},
        "hovertemplate": "%{y:,}",
        "visible": any(size.reported for size in sizes),
    }
    totals = {
        "name": "In all",
        "mode": "markers",
        "x": xs,
        "y": [size.total for size in sizes],
        "marker": {"color": charts.CLEAR},
        "showlegend": False,
        "text": [_story(size) for size in sizes],
        "hovertemplate": "about %{y:,}<br>%{text}",
    }
    here = [x for x, size in zip(xs, sizes, strict=True) if size.run.run_id == run_id]
    layout = {
        "height": 320,
        "margin": {"l": 0, "r": 0, "t": 50, "b": 0},
        "barmode": "stack",
        "hovermode": "x unified",
        "legend": {"orientation": "h", "traceorder": "normal", "y": 1.08, "yanchor": "bottom"},
        "xaxis": {"title": {"text": "Model call"}, "dtick": 1 if len(xs) < 15 else None},
        "yaxis": {"title": {"text": "Tokens (estimated)"}, "fixedrange": True},
    }
    if here:
        band = {"x0": here[0] - 0.5, "x1": here[-1] + 0.5, "yref": "paper", "y0": 0, "y1": 1}
        look = {"fillcolor": charts.RULE, "line": {"width": 0}, "layer": "below"}
        note = {"x": (here[0] + here[-1]) / 2, "yref": "paper", "y": 1, "yanchor": "bottom"}
        layout["shapes"] = [{"type": "rect", **band, **look}]
        layout["annotations"] = [{"text": "This run", "showarrow": False, **note}]
    return {"data": [*parts, reported, totals], "layout": layout}


def _growth(reading: Reading) -> ContextGrowth:
    hookline = shell.hookline()
    version = reading.revision, hookline.threads.get(reading.run.thread_id).updated_at
    if st.session_state.get(_KEPT, (None,))[0] != version:
        st.session_state[_KEPT] = version, hookline.traces.context_growth(reading.run.run_id)
    growth: ContextGrowth = st.session_state[_KEPT][1]
    return growth


def _story(size: ContextSize) -> str:
    lines = [size.run.prompt, *(badge.text for badge in size.run.badges)]
    return "<br>".join(chart_text(excerpt(line, 50)) for line in lines)


def _row(name: str, effects: Sequence[Effect], run_id: str) -> dict[str, str]:
    own = [effect for effect in effects if effect.middleware == name]
    return {
        "Middleware": name,
        "In this run": _net([effect for effect in own if effect.run_id == run_id]),
        "In the thread": _net(own),
    }


def _net(effects: Sequence[Effect]) -> str:
    if not effects:
        return "—"
    tokens = sum(effect.tokens for effect in effects)
    text = f"{'saved' if tokens < 0 else 'added'} about {abs(tokens):,}" if tokens else ""
    if unsized := max(effect.unsized_tools for effect in effects):
        unknown = f"withdrew {formats.count(unsized, 'tool')} of unknown size"
        text = f"{text}, and {unknown}" if text else unknown
    return f"{text or 'no net change'} in {formats.count(len(effects), 'firing')}"
