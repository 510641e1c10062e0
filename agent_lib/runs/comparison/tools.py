"""What a contender's tool calls get in place of running, and which of them may run."""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, cast

from langchain.agents.middleware import (
    LLMToolEmulator,
    ShellToolMiddleware,
    TodoListMiddleware,
    ToolCallRequest,
    ToolSearchMiddleware,
)
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from agent_lib.agents.middleware import Subagent
from agent_lib.agents.tools import calculator, current_time, get_profile, update_profile
from agent_lib.records.spans import Span
from agent_lib.runs.journal import replay
from agent_lib.storage.journal import Record
from agent_lib.tracing.blueprint import Blueprint, Middleware, blueprint_of
from agent_lib.tracing.policy import Invocation, Substitute

NOT_EXECUTED = (
    "[not executed] This is a comparison, so {tool} was not executed and has no result. "
    "Do not call it again. Carry on without it."
)

emulating: ContextVar[bool] = ContextVar("hookline_emulating", default=False)
"""The emulator is no part of the contender, so it meets no faults."""

MayRun = Callable[[Any], bool]
"""Whether a call with these arguments may run, if the past turn has no result for it."""


def contained_tools(blueprint: Blueprint) -> Iterator[tuple[BaseTool, MayRun | None]]:
    """The tools that are pure, that only host a subagent, or that keep to the run's own state.

    The last come with None, and always run. All are known by identity, so a user's tool of the
    same name is not among them.
    """
    for tool in blueprint.tools.values():
        if tool is get_profile or tool is update_profile:
            yield tool, None
        elif tool is calculator or tool is current_time:
            yield tool, lambda args: True
    for each in blueprint.middleware:
        if _keeps_to_state(each):
            yield from ((tool, None) for tool in each.tools)
        elif may_run := _hosting(each):
            yield from ((tool, may_run) for tool in each.tools)


def obstacle(blueprint: Blueprint, read_only: Sequence[str]) -> str | None:
    """Why an agent would have side effects that no guard can withhold."""
    reason = next(_obstacles(blueprint, read_only), None)
    return reason and f"The agent cannot be compared without side effects: {reason}."


def _obstacles(blueprint: Blueprint, read_only: Sequence[str]) -> Iterator[str]:
    mend = "If it changes nothing, list it in read_only_tools"
    for each in blueprint.middleware:
        if isinstance(each, ShellToolMiddleware):
            yield f"its {each.name} starts a shell and runs commands before any tool is called"
    for tool in blueprint.arguments.get("tools") or ():
        if isinstance(tool, dict) and str(tool.get("type")).startswith("mcp"):
            name = tool.get("server_label") or tool.get("mcp_server_name")
            if name not in read_only:
                yield f"the provider itself calls the MCP server {name}. {mend}"
    for name, tool in blueprint.tools.items():
        for method in ("invoke", "run", "arun") if name not in read_only else ():
            if getattr(type(tool), method) is not getattr(BaseTool, method):
                yield f"the tool {name} overrides `{method}`, so it cannot be withheld. {mend}"


def _from_deepagents(value: object, name: str) -> bool:
    return type(value).__name__ == name and type(value).__module__.startswith("deepagents.")


def _keeps_to_state(middleware: Middleware) -> bool:
    if _from_deepagents(middleware, "FilesystemMiddleware"):
        return _from_deepagents(vars(middleware)["backend"], "StateBackend")
    return type(middleware) in (TodoListMiddleware, ToolSearchMiddleware)


def _hosting(middleware: Middleware) -> MayRun | None:
    if type(middleware) is Subagent and blueprint_of(middleware.agent):
        return lambda args: True
    if not _from_deepagents(middleware, "SubAgentMiddleware"):
        return None
    # A ready-made runnable may be any code at all.
    opaque = [
        spec["name"]
        for spec in vars(middleware)["_subagents"]
        if "runnable" in spec and not blueprint_of(spec["runnable"])
    ]
    return lambda args: isinstance(args, dict) and args.get("subagent_type") not in opaque


class RecordedResults:
    """The results of a past turn. Equal calls get them in order, and then the last again."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if span.tool and span.tool.executed and (span.tool.result or span.status == "error"):
                self._spans[_key(span.name, span.tool.args)].append(span)
        self._used: Counter[str] = Counter()
        self._lock = threading.Lock()

    def take(self, invocation: Invocation, stored_args: Any) -> Substitute | None:
        key = _key(invocation.tool.name, stored_args)
        if not (spans := self._spans.get(key)):
            return None
        with self._lock:
            span = spans[min(self._used[key], len(spans) - 1)]
            self._used[key] += 1
        if (result := span.tool.result if span.tool else None) is None:
            kind, _, text = (span.error or "").partition(": ")
            error = kind, text, "builtins"  # A trace does not keep the module of an error's class.
            failed = Record(span.name, None, None, None, False, 0, "failed", error=error)
            return replay(failed, invocation)
        if invocation.call_id is None:
            return Substitute(_as_returned(invocation.tool, result.text))
        blocks = [{"type": "text", "text": result.text}] * bool(result.text) + list(result.blocks)
        return answered(invocation, blocks if result.blocks else result.text, result.failed)


def answered(invocation: Invocation, content: Any, failed: bool = False) -> Substitute:
    if invocation.call_id is None:
        return Substitute(content)
    status = "error" if failed else "success"
    name, call_id = invocation.tool.name, invocation.call_id
    return Substitute(ToolMessage(content, name=name, tool_call_id=call_id, status=status))


def emulated(invocation: Invocation, model: Any) -> Substitute:
    call = {"name": invocation.tool.name, "args": invocation.args, "id": invocation.call_id or ""}
    request = ToolCallRequest(cast(Any, call), invocation.tool, {}, cast(Any, None))
    token = emulating.set(True)
    try:
        reply = LLMToolEmulator[Any](model=model).wrap_tool_call(request, cast(Any, None))
    finally:
        emulating.reset(token)
    return answered(invocation, cast(ToolMessage, reply).content)


def _key(tool: str, args: Any) -> str:
    return json.dumps([tool, args], sort_keys=True, default=str)


def _as_returned(tool: BaseTool, text: str) -> Any:
    """Code that calls a tool directly gets its value, which the trace holds as JSON."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    if getattr(function, "__annotations__", {}).get("return") not in (str, "str"):
        with suppress(ValueError):
            return json.loads(text)
    return text
