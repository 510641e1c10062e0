"""Stand-ins for middleware that report each firing, and do nothing outside a recorded run."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from langchain.agents.middleware import AgentMiddleware

from agent_lib.records.spans import HOOKS
from agent_lib.tracing.blueprint import Blueprint, Middleware, overrides
from agent_lib.tracing.firings import Firing, Site, WrapFiring
from agent_lib.tracing.recorder import current
from agent_lib.tracing.redaction import rules_of

Method = Callable[..., Any]


def proxy(middleware: Middleware, blueprint: Blueprint) -> Middleware:
    """`create_agent` finds hooks on the class, so each proxy gets a class with the same ones."""
    members: dict[str, Any] = {
        "name": middleware.name,
        "state_schema": middleware.state_schema,
        "trace_policy": middleware.trace_policy,
        "transformers": middleware.transformers,
        "__getattr__": lambda _, name: getattr(middleware, name),
    }
    for hook in HOOKS:
        site = Site(blueprint, middleware.name, hook, rules_of([middleware]))
        makers = (_wrap, _awrap) if hook.startswith("wrap") else (_node, _anode)
        for method, maker in zip((hook, f"a{hook}"), makers, strict=True):
            if overrides(middleware, method):
                original = getattr(middleware, method)
                # `wraps` carries `__can_jump_to__` and the signature, by which LangGraph injects.
                members[method] = staticmethod(wraps(original)(maker(original, site)))
    made: Middleware = type(type(middleware).__name__, (AgentMiddleware,), members)()
    return made


def _node(original: Method, site: Site) -> Method:
    def hook(state: Any, *args: Any, **kwargs: Any) -> Any:
        if (frame := current.get()) is None:
            return original(state, *args, **kwargs)
        with Firing(site, frame, state) as firing:
            firing.result = original(state, *args, **kwargs)
        return firing.result

    return hook


def _anode(original: Method, site: Site) -> Method:
    async def hook(state: Any, *args: Any, **kwargs: Any) -> Any:
        if (frame := current.get()) is None:
            return await original(state, *args, **kwargs)
        with Firing(site, frame, state) as firing:
            firing.result = await original(state, *args, **kwargs)
        return firing.result

    return hook


def _wrap(original: Method, site: Site) -> Method:
    def hook(request: Any, handler: Method, **kwargs: Any) -> Any:
        if (frame := current.get()) is None:
            return original(request, handler, **kwargs)
        firing = WrapFiring(site, frame, request)

        def watched(request: Any) -> Any:
            with firing.passing(request) as passage:
                passage.result = handler(request)
            return passage.result

        with firing:
            firing.result = original(request, watched, **kwargs)
        return firing.result

    return hook


def _awrap(original: Method, site: Site) -> Method:
    async def hook(request: Any, handler: Method, **kwargs: Any) -> Any:
        if (frame := current.get()) is None:
            return await original(request, handler, **kwargs)
        firing = WrapFiring(site, frame, request)

        async def watched(request: Any) -> Any:
            with firing.passing(request) as passage:
                passage.result = await handler(request)
            return passage.result

        with firing:
            firing.result = await original(request, watched, **kwargs)
        return firing.result

    return hook
