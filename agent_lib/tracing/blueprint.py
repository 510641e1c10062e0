"""The arguments that a graph was built from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from agent_lib.records.spans import HOOKS, Hook

Middleware = AgentMiddleware[Any, Any, Any]
Graph = Pregel[Any, Any, Any, Any]

_ATTRIBUTE = "hookline_blueprint"
_collected: ContextVar[list["Blueprint"] | None] = ContextVar("blueprints", default=None)


@dataclass(eq=False)
class Blueprint:
    """One `create_agent` call. `create_agent(**arguments)` builds the same agent again."""

    arguments: Mapping[str, Any]
    builder: StateGraph[Any, Any, Any, Any] | None = None

    @property
    def name(self) -> str | None:
        return self.arguments.get("name")

    @property
    def middleware(self) -> tuple[Middleware, ...]:
        """The user's own instances, not their proxies."""
        return tuple(self.arguments.get("middleware", ()))

    @property
    def tools(self) -> dict[str, BaseTool]:
        """Every tool that the agent can run, those that middleware adds included."""
        return tools_of(self.builder) if self.builder else {}

    def attach(self, graph: Any) -> None:
        # The builder is the one part that `copy` and `with_config` hand on unchanged.
        self.builder = graph.builder
        setattr(graph.builder, _ATTRIBUTE, self)
        if (collected := _collected.get()) is not None:
            collected.append(self)


def blueprint_of(graph: Graph) -> Blueprint | None:
    """None for a graph that was built by hand, or before `instrument()`."""
    return getattr(getattr(graph, "builder", None), _ATTRIBUTE, None)


def blueprints_in(graph: Graph) -> list[Blueprint]:
    """The blueprints of a graph and of the graphs that are its nodes."""
    if own := blueprint_of(graph):
        return [own]
    inner = (sub for _, sub in graph.get_subgraphs() if isinstance(sub, Pregel))
    return [blueprint for sub in inner for blueprint in blueprints_in(sub)]


@contextmanager
def collect_blueprints() -> Iterator[list[Blueprint]]:
    """Gather the agents built inside the block, which is how subagents are found."""
    collected: list[Blueprint] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def tools_of(builder: StateGraph[Any, Any, Any, Any]) -> dict[str, BaseTool]:
    nodes = (spec.runnable for spec in builder.nodes.values())
    return {
        name: tool
        for node in nodes
        if isinstance(node, ToolNode)
        for name, tool in node.tools_by_name.items()
    }


def overrides(middleware: Middleware, method: str) -> bool:
    """Whether `create_agent` would see this method, which it looks for on the class."""
    return getattr(type(middleware), method) is not getattr(AgentMiddleware, method)


def hooks_of(middleware: Middleware) -> tuple[Hook, ...]:
    return tuple(h for h in HOOKS if overrides(middleware, h) or overrides(middleware, f"a{h}"))
