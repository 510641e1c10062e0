"""Putting Hookline's wrappers in place. Outside a recorded run they change nothing."""

import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any

from langchain.agents import factory
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.pregel import Pregel
from langgraph.pregel._executor import BackgroundExecutor

from agent_lib.storage.checkpointer import save_in_place
from agent_lib.tracing.blueprint import Blueprint
from agent_lib.tracing.graph_calls import watch_astream, watch_stream, watch_submit
from agent_lib.tracing.model_calls import handler, watch_generate
from agent_lib.tracing.proxies import proxy
from agent_lib.tracing.state import watch_assignment
from agent_lib.tracing.tool_calls import watch_arun, watch_run

_lock = threading.Lock()
_done = threading.Event()


def instrument() -> None:
    """Make the agents that are built from now on recordable, hook by hook. Safe to call twice."""
    with _lock:
        if _done.is_set():
            return
        _replace_everywhere(factory.create_agent, _with_proxies(factory.create_agent))
        register_configure_hook(handler, inheritable=True)
        for owner, method, watch in (
            (BaseChatModel, "generate", watch_generate),
            (BaseChatModel, "agenerate", watch_generate),
            (BaseMessage, "__setattr__", watch_assignment),
            (BaseTool, "run", watch_run),
            (BaseTool, "arun", watch_arun),
            (ThreadPoolExecutor, "submit", watch_submit),
            (BackgroundExecutor, "submit", save_in_place),
            (Pregel, "stream", watch_stream),
            (Pregel, "astream", watch_astream),
        ):
            setattr(owner, method, watch(getattr(owner, method)))
        _done.set()


def _with_proxies(original: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(original)

    @wraps(original)
    def create_agent(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        arguments["middleware"] = tuple(arguments.get("middleware", ()))
        blueprint = Blueprint(arguments)
        proxies = [proxy(each, blueprint) for each in blueprint.middleware]
        graph = original(**{**arguments, "middleware": proxies})
        blueprint.attach(graph)
        return graph

    return create_agent


def _replace_everywhere(old: object, new: object) -> None:
    """Modules that were imported earlier hold the function under names of their own."""
    for module in list(sys.modules.values()):
        members = getattr(module, "__dict__", None)
        if isinstance(members, dict):
            for name in [name for name, value in list(members.items()) if value is old]:
                members[name] = new
