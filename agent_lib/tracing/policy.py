"""The points at which whoever runs an agent can step in, around its model and tool calls."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.tools import BaseTool


class Halt(BaseException):
    """Ends a run from inside. It is no `Exception`, so retry and fallback middleware let it by."""


@dataclass(frozen=True, eq=False)
class Invocation:
    """A tool that is about to run."""

    tool: BaseTool
    args: Any
    call_id: str | None
    namespace: str
    """The checkpoint namespace of the graph task, which is the same when the task is resumed."""
    subagent: str | None
    wrapped: bool
    """Whether a hook or another tool sees the result before the agent's state does."""


@dataclass(frozen=True)
class Substitute:
    """What a tool call gives in place of running."""

    result: Any = None
    error: Exception | None = None


class Policy:
    """Changes nothing. It reaches subagents too, through the run's context."""

    bridges = False
    """Whether `bridge` works."""

    def mend_request(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """What is sent to a model in place of these messages."""
        return messages

    def before_model(self, model: str, answering: bool) -> None:
        """May raise `Halt`."""

    def on_token(self, chunk: AIMessageChunk, shown: bool) -> None:
        """`shown` is false for a reply that is not the answer or that a middleware holds back."""

    def after_model(self, reply: AIMessage, chunks: Sequence[AIMessageChunk]) -> None:
        """`chunks` are those that carried parts of tool calls."""

    def before_tool(self, invocation: Invocation) -> Substitute | None:
        """May block, and may raise `Halt`."""
        return None

    def after_tool(self, invocation: Invocation, result: Any, error: BaseException | None) -> None:
        """Called for each tool that `before_tool` let run."""

    def bridge(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Wait for an async-only tool on behalf of a sync agent."""
        raise NotImplementedError
