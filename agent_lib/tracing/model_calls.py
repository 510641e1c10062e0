"""The callback that records every model attempt, whoever makes it."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import LLMResult
from langgraph.constants import TAG_NOSTREAM

from agent_lib.records.spans import HOOKS
from agent_lib.records.usage import MODEL_LABEL, MODEL_SCRIPTED, Usage
from agent_lib.tracing.changes import plain
from agent_lib.tracing.recorder import LiveSpan, Recorder, current, harmless
from agent_lib.tracing.usage import true_total, usage_of

T = TypeVar("T")

handler: ContextVar["ModelCalls | None"] = ContextVar("hookline_handler", default=None)
"""LangChain adds this handler to every call that is made while it is set."""

_HOOK_NODES = tuple(f".{hook}" for hook in HOOKS)


@dataclass
class _Attempt:
    span: LiveSpan
    metadata: Mapping[str, Any]
    shown: bool
    text: list[str] = field(default_factory=list)
    usages: list[Any] = field(default_factory=list)
    calls: list[AIMessageChunk] = field(default_factory=list)


class ModelCalls(BaseCallbackHandler):
    run_inline = True

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._attempts: dict[UUID, _Attempt] = {}

    @property
    def ignore_chain(self) -> bool:
        return True

    @property
    def ignore_agent(self) -> bool:
        return True

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        metadata = metadata or {}
        frame = current.get()
        parent = frame.span if frame else None
        # With no frame to tell, as in a graph built before `instrument()`, the node's name does.
        in_hook = parent is None and metadata.get("langgraph_node", "").endswith(_HOOK_NODES)
        answering = not (frame is None or frame.aside or in_hook or "lc_source" in metadata)
        model_id = metadata.get("ls_model_name")
        name = metadata.get(MODEL_LABEL) or model_id or (serialized or {}).get("name", "model")
        self.recorder.policy.before_model(name, answering)
        span = self.recorder.open("model", name, parent, agent=metadata.get("lc_agent_name"))
        span.usage = Usage(unreported=1)
        span.details = {
            "provider": metadata.get("ls_provider"),
            "model_id": model_id,
            "answering": answering,
            "scripted": bool(metadata.get(MODEL_SCRIPTED)),
        }
        shown = answering and TAG_NOSTREAM not in (tags or ())
        self._attempts[run_id] = _Attempt(span, metadata, shown)
        self._keep_request(span, messages[0], kwargs.get("invocation_params") or {})

    @harmless
    def _keep_request(self, span: LiveSpan, messages: list[BaseMessage], given: Any) -> None:
        # The system message is kept apart so that the rest is the list that the hooks saw.
        leading = 1 if messages and messages[0].type == "system" else 0
        settings = {name: value for name, value in given.items() if value is not None}
        versions = self.recorder.versions
        span.details["request_key"] = {
            "system": [versions.of(message) for message in messages[:leading]],
            "messages": versions.audit(messages[leading:]),
            "tools": plain(settings.pop("tools", [])),
            "settings": plain(
                {k: v for k, v in settings.items() if k != "_type" and "headers" not in k}
            ),
        }

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **kwargs: Any) -> None:
        chunk = getattr(kwargs.get("chunk"), "message", None)
        attempt = self._attempts.get(run_id)
        if attempt is None or not isinstance(chunk, AIMessageChunk):
            return
        if chunk.content or chunk.tool_call_chunks or chunk.additional_kwargs:
            span = attempt.span
            span.details.setdefault("first_token", self.recorder.now() - span.start)
        if chunk.content and attempt.shown:
            attempt.text.append(chunk.text)
        if chunk.usage_metadata:
            attempt.usages.append(chunk.usage_metadata)
        if chunk.tool_call_chunks:
            attempt.calls.append(chunk)
        self.recorder.policy.on_token(chunk, attempt.shown)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if (attempt := self._attempts.pop(run_id, None)) is None:
            return
        attempt.span.end = self.recorder.now()
        reply = getattr(response.generations[0][0], "message", None)
        if isinstance(reply, AIMessage):
            self.recorder.policy.after_model(reply, attempt.calls)
            self._keep_reply(attempt, reply)
        self.recorder.close(attempt.span)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (attempt := self._attempts.pop(run_id, None)) is None:
            return
        status = getattr(error, "status_code", None)
        attempt.span.details["status_code"] = status if isinstance(status, int) else None
        self._keep_reply(attempt, AIMessage("".join(attempt.text)) if attempt.text else None)
        if isinstance(status, int) and "first_token" not in attempt.span.details:
            attempt.span.usage = Usage()  # A refused request leaves no tokens uncounted.
        self.recorder.close(attempt.span, error)

    @harmless
    def _keep_reply(self, attempt: _Attempt, reply: AIMessage | None) -> None:
        details = attempt.span.details
        if reply is not None:
            details["response"] = self.recorder.versions.of(reply)
            if not details["answering"]:
                # A subagent's words become a tool's result, by when they may have been stored.
                self.recorder.scrubber.learn({"type": "tool", "content": reply.content})
            details["finish_reason"] = finish_reason(reply)
            details["model_id"] = reply.response_metadata.get("model_name") or details["model_id"]
        reported = true_total(reply.usage_metadata if reply else None, attempt.usages)
        attempt.span.usage = usage_of(reported, details["model_id"], attempt.metadata)


class StreamingModelCalls(ModelCalls):
    """A chat model streams when one of its handlers has these two methods."""

    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output


def watch_generate(original: Callable[..., Any]) -> Callable[..., Any]:
    """A callback sees a copy of the request, so a policy that mends one needs this wrapper."""

    @wraps(original)
    def generate(model: Any, messages: list[list[BaseMessage]], *args: Any, **options: Any) -> Any:
        if frame := current.get():
            frame.recorder.scrubber.learn_keys(model)
            messages = list(map(frame.recorder.policy.mend_request, messages))
        return original(model, messages, *args, **options)

    return generate


def finish_reason(reply: AIMessage) -> str | None:
    names = ("finish_reason", "stop_reason", "done_reason", "status")
    return next((str(why) for name in names if (why := reply.response_metadata.get(name))), None)
