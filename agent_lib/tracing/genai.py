"""A stored span in the words of OpenTelemetry's GenAI conventions."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_json

from agent_lib.records.messages import Message
from agent_lib.records.runs import Run
from agent_lib.records.spans import ModelAttempt, ModelRequest, Span

Attributes = dict[str, Any]
"""A value of None is left out."""

_SETTINGS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "seed": "seed",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
}


def describe_run(run: Run, transcript: Iterable[Message] | None) -> tuple[str, Attributes]:
    """Tokens are on the model spans alone, or a backend would add them up twice."""
    attributes: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": run.agent,
        "gen_ai.agent.version": run.code_version or None,
        "gen_ai.conversation.id": run.thread_id,
        "session.id": run.thread_id,
        "error.type": run.failure,
        "hookline.run.id": run.run_id,
        "hookline.run.origin": run.origin,
        "hookline.status": run.status,
    }
    if transcript is not None:
        asked = [message for message in transcript if message.role == "user"]
        attributes["gen_ai.input.messages"] = _messages(asked[:1])
        if run.answer is not None:
            answer = Message("assistant", run.answer)
            attributes["gen_ai.output.messages"] = _messages([answer], finish_reason="stop")
    return f"invoke_agent {run.agent}", attributes


def describe_span(
    span: Span, request: ModelRequest | None, content: bool
) -> tuple[str, Attributes]:
    """Without `content`, nothing that a user, a model or a tool wrote is included."""
    attributes: Attributes = {
        "gen_ai.agent.name": span.agent,
        "error.type": _error_type(span),
        "hookline.span.id": span.id,
        "hookline.span.kind": span.kind,
        "hookline.status": span.status,
        "hookline.changes": [change.summary for change in span.changes] or None,
    }
    if content and span.changes:
        attributes["hookline.changes.detail"] = _json(span.changes)
    if span.model:
        attributes |= _attempt(span.name, span.model, request)
        if content and request:
            attributes["gen_ai.input.messages"] = _messages(request.messages)
            attributes["gen_ai.tool.definitions"] = _json(request.tools) if request.tools else None
        if content and span.model.response:
            why = span.model.finish_reason or ("stop" if span.status == "ok" else "error")
            attributes["gen_ai.output.messages"] = _messages(
                [span.model.response], finish_reason=why
            )
        return f"chat {attributes['gen_ai.request.model']}", attributes
    if span.tool:
        attributes |= {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": span.name,
            "gen_ai.tool.call.id": span.tool.call_id,
            "hookline.tool.executed": span.tool.executed,
        }
        if content:
            attributes["gen_ai.tool.call.arguments"] = _json(span.tool.args)
            attributes["gen_ai.tool.call.result"] = span.tool.result and span.tool.result.text
        return f"execute_tool {span.name}", attributes
    if span.hook is None:
        return f"guard {span.name}", attributes
    attributes |= {"hookline.middleware": span.name, "hookline.hook": span.hook}
    return f"{span.name}.{span.hook}", attributes


def _attempt(name: str, attempt: ModelAttempt, request: ModelRequest | None) -> Attributes:
    settings, usage = request.settings if request else {}, attempt.usage
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": attempt.provider,
        "gen_ai.request.model": settings.get("model") or attempt.model_id or name,
        "gen_ai.response.model": attempt.model_id if attempt.response else None,
        "gen_ai.response.finish_reasons": attempt.finish_reason and [attempt.finish_reason],
        "gen_ai.response.time_to_first_chunk": attempt.first_token,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "http.response.status_code": attempt.status_code,
        "hookline.cost_usd": usage.cost,
        "hookline.model": name,
        "hookline.model.answering": attempt.answering,
        "hookline.model.scripted": attempt.scripted,
        **{
            f"gen_ai.request.{to}": settings[key]
            for key, to in _SETTINGS.items()
            if key in settings
        },
    }


def _error_type(span: Span) -> str | None:
    if span.status != "error":
        return None
    # A tool that answered with an error has its own words there, not an exception's name.
    answered = span.tool is not None and span.tool.result is not None
    return "tool_error" if answered else (span.error or "_OTHER").partition(":")[0]


def _messages(messages: Iterable[Message], **more: str) -> str:
    return _json([{"role": each.role, "parts": list(_parts(each)), **more} for each in messages])


def _parts(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        yield {"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}
        return
    if message.reasoning:
        yield {"type": "reasoning", "content": message.reasoning}
    if message.text:
        yield {"type": "text", "content": message.text}
    for block in message.blocks:  # An attachment can be larger than a collector accepts.
        yield {"type": "text", "content": f"[{block.get('type')} left out]"}
    for call in message.tool_calls:
        yield {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.args}


def _json(value: Any) -> str:
    return as_json(value).decode()


def as_json(value: Any, indent: int | None = None) -> bytes:
    return to_json(value, indent=indent, bytes_mode="base64", inf_nan_mode="strings", fallback=str)
