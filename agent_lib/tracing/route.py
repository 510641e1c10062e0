"""The path that a run took through its agent's graph."""

from agent_lib.records.runs import Outline, Run
from agent_lib.records.spans import Span
from agent_lib.tracing.tree import SpanTree

START, END = "__start__", "__end__"


def route_of(run: Run, tree: SpanTree, outline: Outline) -> list[str]:
    """The nodes in the order visited. Empty for a partial run, whose nodes were not seen."""
    if run.partial:
        return []
    route = [START]
    last: Span | None = None
    for span in tree.roots:
        if span.kind == "guard" or (node := _node(span)) not in outline.nodes:
            continue
        # Parallel tools share one visit, and so does a node that paused and fired again.
        if node != route[-1] or (node != "tools" and last and last.status == "ok"):
            route.append(node)
        last = span
    return [*route, END] if run.status == "completed" else route


def _node(span: Span) -> str:
    if span.model or span.hook == "wrap_model_call":
        return "model"
    if span.tool or span.hook == "wrap_tool_call":
        return "tools"
    return f"{span.name}.{span.hook}"
