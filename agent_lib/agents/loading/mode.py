"""Whether a graph has to be run with `stream` or with `astream`."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.pregel import Pregel

from agent_lib.agents.agent import Mode
from agent_lib.records.errors import LoadError
from agent_lib.records.spans import HOOKS
from agent_lib.tracing.blueprint import Blueprint, Graph, blueprint_of, blueprints_in, overrides

# LangGraph runs the other sync hooks in a thread when the graph is async.
_WRAP_HOOKS = ("wrap_model_call", "wrap_tool_call")


def mode_of(graph: Graph, blueprints: Iterable[Blueprint] = ()) -> Mode:
    """Sync, unless a hook or node has only an async form. Refuses what can run neither way."""
    others = list(blueprints)
    bound = blueprints_in(graph)
    # deepagents runs a subagent in its parent's mode. Any other agent built alongside is either
    # unrelated or called by the user's own code, which chooses between invoke and ainvoke.
    if any(m.name == "SubAgentMiddleware" for blueprint in bound for m in blueprint.middleware):
        bound += others
    needs_async = next(_async_hooks(bound), None) or next(_async_steps(graph), None)
    needs_sync = next(_sync_hooks(bound), None)
    if needs_async and needs_sync:
        name, hook = needs_sync
        raise LoadError(
            f"The agent can run neither sync nor async: {needs_async} is async only, and "
            f"{name}.{hook} is sync only. Give {name} an a{hook} method too."
        )
    return "async" if needs_async else "sync"


def _async_hooks(blueprints: list[Blueprint]) -> Iterator[str]:
    for blueprint in blueprints:
        for middleware in blueprint.middleware:
            for hook in HOOKS:
                if overrides(middleware, f"a{hook}") and not overrides(middleware, hook):
                    yield f"{middleware.name}.a{hook}"


def _sync_hooks(blueprints: list[Blueprint]) -> Iterator[tuple[str, str]]:
    for blueprint in blueprints:
        for middleware in blueprint.middleware:
            for hook in _WRAP_HOOKS:
                if overrides(middleware, hook) and not overrides(middleware, f"a{hook}"):
                    yield middleware.name, hook


def _async_steps(graph: Graph) -> Iterator[str]:
    if blueprint_of(graph):
        return
    for name, node in graph.nodes.items():
        if _async_only(node.bound):
            yield f"the node {name!r}"
    for source, branches in getattr(getattr(graph, "builder", None), "branches", {}).items():
        if any(_async_only(branch.path) for branch in branches.values()):
            yield f"the branch after {source!r}"
    for _, inner in graph.get_subgraphs():
        if isinstance(inner, Pregel):
            yield from _async_steps(inner)


def _async_only(runnable: Any) -> bool:
    if isinstance(runnable, Pregel):
        return False
    if isinstance(runnable, RunnableLambda):
        return not hasattr(runnable, "func")
    parts = vars(runnable)
    if parts.get("afunc") and not parts.get("func"):
        return True
    if "bound" in parts:
        return _async_only(parts["bound"])
    steps = [*getattr(runnable, "steps", ()), *parts.get("steps__", {}).values()]
    return any(map(_async_only, steps))
