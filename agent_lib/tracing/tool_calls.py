"""Recording tool calls, in a wrapper around `BaseTool.run` because a callback cannot answer one."""

import asyncio
import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, StructuredTool, Tool

from agent_lib.tracing.changes import messages_in, plain
from agent_lib.tracing.policy import Invocation, Substitute
from agent_lib.tracing.recorder import Frame, current, describe, harmless

Method = Callable[..., Any]


class _Call:
    """The span of one call. Use it as a context manager, and set `result` inside."""

    def __init__(self, frame: Frame, tool: BaseTool, given: Any, options: dict[str, Any]) -> None:
        config = options.get("config") or ensure_config()
        metadata = config.get("metadata", {})
        args = plain(tool._filter_injected_args(given) if isinstance(given, dict) else given)
        agent = metadata.get("lc_agent_name")
        self.invocation = Invocation(
            tool=tool,
            args=args,
            call_id=options.get("tool_call_id"),
            namespace=metadata.get("langgraph_checkpoint_ns", ""),
            subagent=(agent or "subagent") if frame.aside else None,
            wrapped=frame.span is not None,
        )
        self.recorder = frame.recorder
        self.policy = frame.recorder.policy
        self.span = self.recorder.open("tool", tool.name, frame.span, agent=agent)
        self.span.details = {"call_id": self.invocation.call_id, "args": args, "executed": True}
        self._admitted = False
        self.result: Any = None

    def __enter__(self) -> "_Call":
        self._token = current.set(Frame(self.recorder, self.span, True))
        self.recorder.tools_started += 1
        return self

    def admit(self, substitute: Substitute | None) -> bool:
        """Whether the tool is to run. If not, `result` is set or the substitute error raised."""
        if substitute is None:
            self._admitted = True
            return True
        if substitute.error is not None:
            raise substitute.error
        self.result = substitute.result
        return False

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.span.end = self.recorder.now()
        current.reset(self._token)
        self.span.details["executed"] = self._admitted
        self.recorder.versions.distrust()
        self.recorder.tools_ended += 1
        if error is None:
            self._keep_result()
        else:  # Retry and error middleware make a tool's result of this text.
            self.recorder.scrubber.learn({"type": "tool", "content": describe(error)})
        self.recorder.close(self.span, error)
        if isinstance(self.result, ToolMessage) and self.result.status == "error":
            self.span.status, self.span.error = "error", str(self.result.text)
        if self._admitted:
            self.policy.after_tool(self.invocation, self.result, error)

    @harmless
    def _keep_result(self) -> None:
        message = next((m for m in messages_in(self.result) if m.type == "tool"), None)
        if message is None:
            value = plain(self.result)
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            message = ToolMessage(text, tool_call_id=self.invocation.call_id or "")
        self.span.details["result"] = self.recorder.versions.of(message)


def watch_run(original: Method) -> Method:
    @wraps(original)
    def run(tool: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (frame := current.get()) is None:
            return original(tool, tool_input, *args, **options)
        policy = frame.recorder.policy
        if policy.bridges and isinstance(tool, StructuredTool | Tool) and tool.func is None:
            return policy.bridge(tool.arun(tool_input, *args, **options))
        with _Call(frame, tool, tool_input, options) as call:
            if call.admit(policy.before_tool(call.invocation)):
                try:
                    call.result = original(tool, tool_input, *args, **options)
                except NotImplementedError:
                    # How a `BaseTool` subclass says that it is async only.
                    if not policy.bridges or type(tool)._arun in _DEFAULT_ARUN:
                        raise
                    arun = BaseTool.arun.__wrapped__  # type: ignore[attr-defined]
                    call.result = policy.bridge(arun(tool, tool_input, *args, **options))
        return call.result

    return run


def watch_arun(original: Method) -> Method:
    @wraps(original)
    async def arun(tool: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (frame := current.get()) is None:
            return await original(tool, tool_input, *args, **options)
        with _Call(frame, tool, tool_input, options) as call:
            if call.admit(await asyncio.to_thread(call.policy.before_tool, call.invocation)):
                call.result = await original(tool, tool_input, *args, **options)
        return call.result

    return arun


_DEFAULT_ARUN = (BaseTool._arun, StructuredTool._arun, Tool._arun)
