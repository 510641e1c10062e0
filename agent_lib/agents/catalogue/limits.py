"""Entries that cap calls."""

from typing import Annotated, Any, ClassVar, Literal, Self

from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from pydantic import PositiveInt, model_validator

from agent_lib.agents.catalogue.entry import Choice, Entry
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.recipe import Call


class _Limit(Entry):
    example: ClassVar[dict[str, Any]] = {"run_limit": 10}

    run_limit: PositiveInt | None = None
    """Calls in one turn. LangChain counts from zero again after each approval."""
    thread_limit: PositiveInt | None = None
    """Calls in the whole thread."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.run_limit is None and self.thread_limit is None:
            raise ValueError("set run_limit, thread_limit or both")
        if self.run_limit and self.thread_limit and self.run_limit > self.thread_limit:
            raise ValueError("run_limit may be at most thread_limit")
        return self


class ModelCallLimit(_Limit):
    """Ends the turn once the model has been called a number of times."""

    title = "Model call limit"
    type: str = "model_call_limit"
    exit_behavior: Literal["end", "error"] = "end"
    """At the limit, end with a message or fail the run."""

    def recipe(self, scope: Scope) -> Call:
        return Call(ModelCallLimitMiddleware, **self.options())


class ToolCallLimit(_Limit):
    """Refuses calls to one tool, or to any, beyond a number."""

    title = "Tool call limit"
    type: str = "tool_call_limit"
    tool_name: Annotated[str | None, Choice("tools")] = None
    """By default, all tools count."""
    exit_behavior: Literal["end", "continue", "error"] = "end"
    """With `continue` the model goes on, and may keep asking for the tool."""

    def recipe(self, scope: Scope) -> Call:
        return Call(ToolCallLimitMiddleware, **self.options())
