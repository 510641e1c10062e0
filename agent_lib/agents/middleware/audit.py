"""A log of tool calls in the agent's state."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain.agents.middleware.types import OmitFromInput
from langchain_core.messages import ToolMessage
from langgraph.types import Command

KEPT_ENTRIES = 200
ARGUMENT_CHARACTERS = 200

Result = ToolMessage | Command[Any]


def _append(log: list[str], entries: list[str]) -> list[str]:
    return [*log, *entries][-KEPT_ENTRIES:]


class AuditState(AgentState[Any]):
    # Parallel calls each write one entry. Without a reducer, LangGraph would refuse the second.
    audit_log: NotRequired[Annotated[list[str], OmitFromInput, _append]]


class ToolAudit(AgentMiddleware[AuditState, Any, Any]):
    """Appends each tool call that returns, and how it went, to `audit_log`."""

    state_schema = AuditState

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        return _logged(request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        return _logged(request, await handler(request))


def _logged(request: ToolCallRequest, result: Result) -> Command[Any]:
    command: Command[Any]
    command = result if isinstance(result, Command) else Command(update={"messages": [result]})
    update = dict(command.update or {})
    failed = any(getattr(m, "status", None) == "error" for m in update.get("messages", ()))
    arguments = json.dumps(request.tool_call["args"], ensure_ascii=False)[:ARGUMENT_CHARACTERS]
    entry = f"{request.tool_call['name']} {arguments}: {'failed' if failed else 'ok'}"
    return replace(command, update=update | {"audit_log": [entry]})
