"""Live spans, and the outline of their agent, in the form in which they are stored."""

from typing import Any
from weakref import WeakKeyDictionary

from agent_lib.records.spans import Change
from agent_lib.storage.packing import Packer
from agent_lib.storage.traces import CHANGE_FIELDS
from agent_lib.storage.unpacking import dumps
from agent_lib.tracing.blueprint import Graph, blueprint_of, hooks_of, tools_of
from agent_lib.tracing.recorder import LiveSpan, harmless

_outlines: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


@harmless
def pack_span(span: LiveSpan, packer: Packer) -> list[Any]:
    changes = [_pack_change(each, packer) for each in list(span.changes)] if span.changes else []
    details = span.details.copy()
    for name, value in details.items():
        if name == "request_key":
            details[name] = packer.put({**value, "tools": packer.put(value["tools"])}).hex()
        elif type(value) is not float:
            details[name] = packer.prepare(value, pii=name in ("response", "result"))
    return [
        span.id,
        span.parent_id,
        span.kind,
        span.name,
        span.hook,
        span.status,
        span.start,
        span.end,
        span.agent,
        span.error and packer.prepare(packer.scrubber.error(span.error)),
        changes,
        details,
        span.usage and list(vars(span.usage).values()),
    ]


def _pack_change(change: Change, packer: Packer) -> list[Any]:
    pii = change.kind != "tool_args"
    return [
        packer.prepare(getattr(change, name), pii and name not in ("kind", "direction"))
        for name in CHANGE_FIELDS
    ]


def packed_outline(graph: Graph) -> bytes:
    """Names from the agent's code, which need no scrubbing and are the same for every run."""
    shape = getattr(graph, "builder", graph)
    if shape not in _outlines:
        _outlines[shape] = dumps(_outline(graph))
    return _outlines[shape]


def _outline(graph: Graph) -> dict[str, Any]:
    blueprint = blueprint_of(graph)
    stack = blueprint.middleware if blueprint else ()
    edges: set[tuple[str, str]] = set()
    if builder := getattr(graph, "builder", None):
        edges.update(builder.edges)
        edges.update((start, end) for starts, end in builder.waiting_edges for start in starts)
        for start, branches in builder.branches.items():
            edges.update((start, end) for b in branches.values() for end in (b.ends or {}).values())
        edges.update((name, end) for name, node in builder.nodes.items() for end in node.ends or ())
    return {
        "middleware": [[each.name, type(each).__name__, hooks_of(each)] for each in stack],
        "tools": list(tools_of(builder)) if builder else [],
        "nodes": [str(name) for name in graph.nodes],
        "edges": sorted([str(start), str(end)] for start, end in edges),
    }
