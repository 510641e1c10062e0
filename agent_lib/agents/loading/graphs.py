"""From a module's attribute, be it a graph or a factory, to an `Agent`."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
)
from types import ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from agent_lib.agents import loop
from agent_lib.agents.agent import Agent
from agent_lib.agents.loading.mode import mode_of
from agent_lib.records.errors import LoadError
from agent_lib.records.usage import MODEL_SCRIPTED
from agent_lib.tracing.blueprint import Blueprint, Graph, blueprints_in

_CLOSE_SECONDS = 5


def only_graph(module: ModuleType, label: str) -> str:
    """The attribute to use when the target names none."""
    graphs = _graphs_in(module)
    if len(graphs) == 1:
        return graphs[0]
    count = "several graphs" if graphs else "no graph"
    raise LoadError(f"{label} has {count} at its top level. {_candidates(module, label)}")


def attribute_of(module: ModuleType, attribute: str, label: str) -> Any:
    value: Any = module
    for part in attribute.split("."):
        if not hasattr(value, part):
            raise LoadError(f"{label} has no {attribute!r}. {_candidates(module, label)}")
        value = getattr(value, part)
    return value


def graph_from(value: Any, label: str, resources: ExitStack) -> Graph:
    """Call a factory, if that is what it is. What it opens stays open until `resources` closes."""
    verb = "is"
    if callable(value) and not isinstance(value, Runnable | type):
        value, verb = _call(value, label), "returned"
        if inspect.isawaitable(value) or isinstance(value, AbstractAsyncContextManager):
            value = _hold(value, resources)
        elif isinstance(value, AbstractContextManager):
            value = resources.enter_context(value)
    if isinstance(value, StateGraph):
        value = value.compile()
    if not isinstance(value, Pregel):
        found = "None" if value is None else f"a {type(value).__name__}"
        raise LoadError(
            f"{label} {verb} {found}, not a graph. Name what create_agent or "
            "StateGraph.compile returns, or a function that returns it."
        )
    if "messages" not in value.channels:
        keys = [key for key in value.channels if not key.startswith(("__", "branch:", "join:"))]
        raise LoadError(
            f"{label} has no `messages` in its state, so there is nothing to chat with. "
            f"Its state has: {', '.join(keys) or 'no keys'}. Base it on MessagesState."
        )
    return value


def agent_from(graph: Graph, name: str, version: str, built: Iterable[Blueprint] = ()) -> Agent:
    own = blueprints_in(graph)
    blueprints = tuple(dict.fromkeys([*own, *built]))
    models = (blueprint.arguments.get("model") for blueprint in own)
    scripted = any(MODEL_SCRIPTED in (getattr(m, "metadata", None) or ()) for m in models)
    return Agent(name, version, graph, mode_of(graph, blueprints), blueprints, scripted=scripted)


def _graphs_in(module: ModuleType) -> list[str]:
    for kind in (Pregel, StateGraph):
        names: dict[int, str] = {}
        for name, value in vars(module).items():
            if isinstance(value, kind):
                names.setdefault(id(value), name)
        if names:
            return list(names.values())
    return []


def _candidates(module: ModuleType, label: str) -> str:
    if graphs := _graphs_in(module):
        return f"Name one of: {', '.join(f'{label}:{name}' for name in graphs)}."
    functions = [
        name
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__
    ]
    listed = f" Its functions are: {', '.join(functions)}." if functions else ""
    return f"Name a graph, or a function that returns one, as {label}:NAME.{listed}"


def _call(factory: Callable[..., Any], label: str) -> Any:
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    parameters = inspect.signature(factory).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind not in variadic]
    if not required:
        return factory()
    first, *others = required
    if others or not (first.name.strip("_") in ("config", "cfg") or "Config" in str(first)):
        raise LoadError(
            f"{label} needs arguments ({', '.join(p.name for p in required)}). A factory may "
            "take only `config`: give the others defaults, or wrap it in another function."
        )
    config: dict[str, Any] = {"configurable": {}}
    return factory(**{first.name: config}) if first.kind is first.KEYWORD_ONLY else factory(config)


def _hold(opening: Any, resources: ExitStack) -> Any:
    """Await a factory on the loop that runs will use.

    One task both enters and leaves its context, as the cancel scopes of MCP sessions require.
    """
    plain = inspect.isawaitable(opening)
    opened: Future[Any] = Future()
    closing: Future[None] = Future()

    async def hold() -> None:
        async with AsyncExitStack() as stack:
            try:
                value = await (opening if plain else stack.enter_async_context(opening))
            except BaseException as error:  # A SystemExit left here would end the loop.
                opened.set_exception(error)
                return
            opened.set_result(value)
            if not plain:
                await asyncio.wrap_future(closing)

    held = loop.submit(hold())
    value = opened.result()
    resources.callback(wait, [held], _CLOSE_SECONDS)
    resources.callback(closing.set_result, None)
    return value
