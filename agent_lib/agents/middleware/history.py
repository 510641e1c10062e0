"""Shortening a conversation without parting a tool call from its result."""

from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langgraph.runtime import Runtime

from agent_lib.agents.middleware.request import ChangeRequest, Request
from agent_lib.agents.middleware.tokens import count_tokens

Unit = Literal["messages", "tokens"]


class TrimMessages(ChangeRequest):
    """Sends the model only the latest turns. The state keeps them all."""

    def __init__(self, keep: int, unit: Unit = "messages") -> None:
        self.keep, self.unit = keep, unit

    def change(self, request: Request) -> Request:
        start = first_kept(request.messages, self.keep, self.unit)
        return request.override(messages=request.messages[start:]) if start else request


class DeleteMessages(AgentMiddleware[Any, Any, Any]):
    """Removes all but the latest turns from the state, for good."""

    def __init__(self, keep: int, unit: Unit = "messages") -> None:
        self.keep, self.unit = keep, unit

    def before_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        old = state["messages"][: first_kept(state["messages"], self.keep, self.unit)]
        return {"messages": [RemoveMessage(id=m.id) for m in old if m.id]} if old else None


def first_kept(messages: list[AnyMessage], keep: int, unit: Unit) -> int:
    """Where the whole turns that fit in `keep` start. The current turn is kept even if longer."""
    size, start = 0, None
    for index in reversed(range(len(messages))):
        size += 1 if unit == "messages" else count_tokens([messages[index]])
        if size > keep and start is not None:
            return start
        if isinstance(messages[index], HumanMessage):
            start = index
    return 0
