"""Entries that choose a model, or deal with failures."""

from typing import Annotated, Any, ClassVar, Literal

from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from pydantic import Field, NonNegativeFloat, PositiveInt

from agent_lib.agents.catalogue.entry import (
    Choice,
    Entry,
    InheritedTools,
    Model,
    Problem,
    Text,
    Tools,
)
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.catalogue.tooling import Delegate
from agent_lib.agents.middleware import ErrorText, RouteByContext, RouteByLength, is_model_failure
from agent_lib.agents.recipe import Call
from agent_lib.tracing.traps import found


class RouteByContextEntry(Entry):
    """Uses another model when a context field, such as the user's tier, has a given value."""

    title = "Route by context"
    example: ClassVar[dict[str, Any]] = {"field": "tier", "equals": "pro"}
    type: str = "route_by_context"
    field: Annotated[str, Choice("context fields")]
    """A field of the spec's `context`."""
    equals: str
    """The value, in any letter case."""
    model: Model

    def recipe(self, scope: Scope) -> Call:
        return Call(RouteByContext, self.field, self.equals, scope.chat_model(self.model))


class RouteByLengthEntry(Entry):
    """Uses another model once the conversation is long."""

    title = "Route by length"
    type: str = "route_by_length"
    longer_than: PositiveInt = 10
    """Messages in the request."""
    model: Model

    def recipe(self, scope: Scope) -> Call:
        return Call(RouteByLength, longer_than=self.longer_than, model=scope.chat_model(self.model))


class ModelFallback(Entry):
    """Tries other models, in order, when the model fails."""

    title = "Model fallback"
    type: str = "model_fallback"
    models: Annotated[list[str], Choice("models"), Field(min_length=1)]
    """A scripted model may not come after a real one."""
    fallback_on: Literal["model_failure", "any_error"] = "model_failure"
    """`any_error` also hides bugs in the middleware listed after this one."""

    def recipe(self, scope: Scope) -> Call | None:
        routers = (RouteByContextEntry, RouteByLengthEntry)
        routed = [entry.model for entry in scope.entries if isinstance(entry, routers)]
        real = [name for name in (scope.model, *routed) if not scope.models.is_scripted(name)]
        chain = []
        for name in self.models:
            if not scope.models.is_scripted(name):
                real.append(name)
            elif real:
                rule = f"the real model {real[0]!r} never falls back to the scripted {name!r}"
                if scope.pinned or real[0] != scope.model:
                    raise Problem("models", rule)
                scope.findings.append(
                    found(
                        "scripted-fallback", "ModelFallbackMiddleware", scripted=name, real=real[0]
                    )
                )
                continue
            chain.append(scope.chat_model(name))
        narrowed = {"fallback_on": is_model_failure} if self.fallback_on == "model_failure" else {}
        return Call(ModelFallbackMiddleware, *chain, **narrowed) if chain else None


class _Retry(Entry):
    max_retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Attempts after the first."""
    initial_delay: NonNegativeFloat = 1.0
    """Seconds before the first retry."""
    backoff_factor: NonNegativeFloat = 2.0
    """Each delay is this many times the last."""
    max_delay: NonNegativeFloat = 60.0
    """The longest delay, in seconds."""
    jitter: bool = True
    """Vary each delay by up to a quarter."""


class ModelRetry(_Retry):
    """Calls the model again after an error that may pass, such as a rate limit."""

    title = "Model retry"
    type: str = "model_retry"
    on_failure: Literal["error", "continue"] = "error"
    """`continue` turns the last error into an answer, so a fallback listed earlier never fires."""

    def recipe(self, scope: Scope) -> Call:
        return Call(ModelRetryMiddleware, **self.options())


class ToolRetry(_Retry):
    """Runs a tool again after it raises an exception."""

    title = "Tool retry"
    type: str = "tool_retry"
    tools: Tools = Field(default=[])
    """By default, all but those that need approval: one approval allows one execution."""
    on_failure: Literal["continue", "error"] = "continue"
    """After the last attempt, tell the model or raise the exception."""

    def recipe(self, scope: Scope) -> Call:
        once = {name for name, gated in scope.tools.items() if gated}
        for entry in scope.entries:
            if isinstance(entry, Delegate) and entry.asks_for_approval(scope):
                once.add(entry.tool_name)
        free = [name for name in scope.tools if name not in once]
        if gated := [name for name in self.tools if name in once]:
            raise Problem(
                "tools",
                f"{gated[0]!r} needs approval, and a retry would run it again without one. "
                f"These can be retried: {', '.join(free) or 'none'}",
            )
        return Call(ToolRetryMiddleware, tools=self.tools or free, **self.options("tools"))


class ToolError(Entry):
    """Tells the model about a tool's exception, which would otherwise fail the run."""

    title = "Tool errors"
    type: str = "tool_error"
    tools: InheritedTools = Field(default=[])
    """By default, all."""
    message: Text = "{error}"
    """What the model is told. It may hold `{tool}`, `{kind}` and `{error}`."""

    def recipe(self, scope: Scope) -> Call:
        only = {"tools": self.tools} if self.tools else {}
        return Call(ToolErrorMiddleware, Call(ErrorText, self.message), **only)

    def for_subagent(self, scope: Scope, tools: list[str]) -> Call:
        return self.recipe(scope)
