"""Traps in the order of the middleware that calls, chooses or replaces a model."""

from collections.abc import Iterator

from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRefusalMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
)

from agent_lib.agents.checks.hook_source import sets_model_blindly, sources_of
from agent_lib.agents.middleware import RouteByContext, RouteByLength
from agent_lib.records.findings import Finding
from agent_lib.tracing.blueprint import Blueprint, Middleware
from agent_lib.tracing.traps import found


def check_fallbacks(blueprint: Blueprint) -> Iterator[Finding]:
    stack = blueprint.middleware
    for at, each in enumerate(stack):
        outer, inner = _fallback_in(stack[:at]), _fallback_in(stack[at + 1 :])
        if isinstance(each, ModelRetryMiddleware):
            if outer and each.on_failure != "error":
                yield found("retry-hides-failure", each.name, other=outer)
            elif not callable(each.on_failure) and each.on_failure not in ("error", "continue"):
                yield found("retry-option", each.name, value=each.on_failure)
        elif isinstance(each, ModelRefusalMiddleware):
            if inner and not outer:
                yield found("refusal-outside-fallback", each.name, other=inner)
        elif outer and _routes(each):
            yield found("override-defeats-fallback", each.name, other=outer)


def check_summarizers(blueprint: Blueprint) -> Iterator[Finding]:
    stack = blueprint.middleware
    for at, each in enumerate(stack):
        if not isinstance(each, SummarizationMiddleware):
            continue
        # Replies and tool results are redacted in wrap hooks, before they reach the state.
        late = [m.name for m in stack[at:] if isinstance(m, PIIMiddleware) and m.apply_to_input]
        if late:
            yield found("pii-too-late", each.name, other=" and ".join(late))
        if each.trigger is None:
            yield found("summarizer-never-fires", each.name)


def _fallback_in(stack: tuple[Middleware, ...]) -> str | None:
    return next((each.name for each in stack if isinstance(each, ModelFallbackMiddleware)), None)


def _routes(middleware: Middleware) -> bool:
    return isinstance(middleware, RouteByContext | RouteByLength) or any(
        map(sets_model_blindly, sources_of(middleware, "wrap_model_call"))
    )
