"""The agent's graph, with the path that the run took."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import streamlit as st

from agent_lib.records.runs import Outline
from agent_lib.records.spans import HOOKS
from agent_lib.records.wording import excerpt
from agent_lib.tracing.route import END, START, route_of
from agent_lib.ui import shell
from agent_lib.ui.palette import HOOK_LOOKS, KIND_LOOKS
from agent_lib.ui.text import visible
from agent_lib.ui.timeline import charts
from agent_lib.ui.timeline.reading import Reading

_TAKEN = KIND_LOOKS["model"].color
_WRAPPED = {"model": "wrap_model_call", "tools": "wrap_tool_call"}


def show(reading: Reading) -> None:
    outline = shell.hookline().traces.outline(reading.run.run_id)
    route = route_of(reading.run, reading.tree, outline)
    if route:
        st.caption(
            "Solid arrows are the path taken, and dashed ones were not. Wrap hooks run inside the "
            "model and tools nodes, outermost first."
        )
    else:
        st.caption("The path through a partial run's graph is not recorded.")
    with st.container(horizontal_alignment="center"):
        st.graphviz_chart(dot(outline, route, charts.ink()), alt="The agent's graph")


def dot(outline: Outline, route: Sequence[str], ink: str) -> str:
    names = dict.fromkeys([START, *outline.nodes, *(end for e in outline.edges for end in e)])
    ids = {name: f"n{number}" for number, name in enumerate(names)}
    taken = Counter(pairwise(route))
    lines = [
        "bgcolor=transparent ranksep=0.28 nodesep=0.35",
        'node [shape=box style="rounded,filled" fontname=Helvetica fontsize=10 height=0.3]',
        f'edge [arrowsize=0.6 fontname=Helvetica fontsize=9 fontcolor="{ink}"]',
    ]
    for name, node in ids.items():
        visited = name in route or not route
        color = _color(name) if visited else charts.MUTED
        fill = f"{color}22" if visited else "transparent"
        look = f'color="{color}" fillcolor="{fill}" fontcolor="{ink if visited else charts.MUTED}"'
        lines.append(f'{node} [label="{_label(name, outline)}" {look}]')
    for edge in outline.edges:
        if times := taken[edge]:
            label = f' label=" {times} times"' if times > 1 else ""
            look = f'color="{_TAKEN}" penwidth=2 weight=10 class=taken{label}'
        else:
            look = f'color="{charts.MUTED}99"{" style=dashed" if route else ""}'
        lines.append(f"{ids[edge[0]]} -> {ids[edge[1]]} [{look}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _color(name: str) -> str:
    if name in _WRAPPED:
        return KIND_LOOKS["model" if name == "model" else "tool"].color
    return next((HOOK_LOOKS[h].color for h in HOOKS if name.endswith(f".{h}")), charts.MUTED)


def _label(name: str, outline: Outline) -> str:
    wraps = [f"inside {m.name}" for m in outline.middleware if _WRAPPED.get(name) in m.hooks]
    lines = [name.strip("_") if name in (START, END) else name, *wraps]
    # Graphviz reads backslashes and HTML entities in a quoted label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return "\\n".join(visible(excerpt(line, 60)).translate(escapes) for line in lines)
