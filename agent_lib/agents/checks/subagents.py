"""The agents that a graph can call, as against those that merely share its file."""

import inspect
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from agent_lib.tracing.blueprint import Blueprint, Graph, blueprint_of

_OBJECTS = 50_000
_ITEMS = 1_000
_LIBRARIES = ("langchain", "langgraph", "deepagents", "pydantic", "agent_lib", "abc", "typing")

Names = frozenset[str]
"""The attributes that the code which leads to an object mentions."""


def family_of(graph: Graph) -> list[Blueprint]:
    """Its own blueprint, then those of the graphs that its nodes, tools and hooks refer to."""
    family: dict[Blueprint, None] = {}
    seen: dict[tuple[int, Names], Any] = {}
    waiting: deque[tuple[Any, Names]] = deque([(graph, frozenset())])
    while waiting and len(seen) < _OBJECTS:
        item, names = waiting.popleft()
        if isinstance(item, str | bytes | int | float | BaseLanguageModel | None):
            continue
        if isinstance(item, FunctionType):
            names = frozenset(_mentioned(item.__code__))
        if (id(item), names) in seen:
            continue
        seen[id(item), names] = item
        if isinstance(item, Pregel) and (blueprint := blueprint_of(item)):
            family[blueprint] = None
        waiting.extend((inner, names) for inner in islice(_held_by(item, names), _ITEMS))
    return list(family)


def _held_by(item: Any, names: Names) -> Iterator[Any]:
    if isinstance(item, Pregel):
        if blueprint := blueprint_of(item):
            yield from (*blueprint.middleware, *blueprint.tools.values())
        else:
            yield from (node.bound for node in item.nodes.values())
    elif isinstance(item, dict | list | tuple):
        yield from list(islice(item.values() if isinstance(item, dict) else item, _ITEMS))
    elif isinstance(item, FunctionType):
        yield from _variables(item, names)
    elif isinstance(item, partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, MethodType):
        yield from (
            item.__func__,
            vars(item.__self__) if hasattr(item.__self__, "__dict__") else (),
        )
    elif isinstance(item, AgentMiddleware | Runnable):
        yield from getattr(item, "__dict__", {}).values()
        for kind in type(item).__mro__:
            # LangChain's decorators make a class whose methods hold the user's function.
            made = kind.__bases__ == (AgentMiddleware,)
            if made or not kind.__module__.startswith(_LIBRARIES):
                yield from filter(inspect.isfunction, vars(kind).values())
    else:
        yield from (inspect.getattr_static(item, name, None) for name in names)


def _variables(function: FunctionType, names: Names) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable has not been assigned.
            continue
    yield function.__defaults__
    if not (function.__module__ or "").startswith(_LIBRARIES):
        yield from (function.__globals__.get(name) for name in names)


def _mentioned(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _mentioned(constant)
