"""How a thread's context grew, what it was made of, and which middleware added to it or cut it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agent_lib.records.messages import Message
from agent_lib.records.runs import Run, Trace
from agent_lib.records.spans import Change, ModelRequest, Span
from agent_lib.tracing.estimates import message_tokens, schema_tokens, text_tokens
from agent_lib.tracing.gists import as_text
from agent_lib.tracing.tree import SpanTree


@dataclass(frozen=True)
class ContextSize:
    """One request of the agent's own loop. All but `reported` are estimates."""

    run: Run
    span_id: int
    system_prompt: int
    tool_schemas: int
    history: int
    tool_results: int
    reported: int | None

    @property
    def total(self) -> int:
        return self.system_prompt + self.tool_schemas + self.history + self.tool_results


@dataclass(frozen=True)
class Effect:
    """The estimated tokens that one firing added to the context. Negative if it saved some."""

    run_id: str
    middleware: str
    tokens: int
    unsized_tools: int = 0
    """Tools that it offered or withdrew whose schema no model was sent, so has no known size."""


@dataclass(frozen=True)
class ContextGrowth:
    sizes: tuple[ContextSize, ...]
    effects: tuple[Effect, ...]
    complete: bool
    """False if the thread has earlier turns than these."""


def growth_of(traces: Iterable[Trace], request: Callable[[str], ModelRequest]) -> ContextGrowth:
    scale = _Scale()
    sizes: list[ContextSize] = []
    changed: list[tuple[str, Span]] = []
    complete = None
    for trace in traces:
        run = trace.run
        complete = run.parent_run_id is None if complete is None else complete
        tree = SpanTree(trace.spans)
        for span in trace.spans:
            if (model := span.model) and model.answering and model.request_key:
                parts = scale.request(request(model.request_key))
                reported = None if model.scripted else model.usage.input_tokens
                sizes.append(ContextSize(run, span.id, *parts, reported))
            elif span.kind == "hook" and span.changes and tree.caller(span) is None:
                changed.append((run.run_id, span))
    # Only now is every tool schema known.
    effects = (scale.effect(run_id, span) for run_id, span in changed)
    found = tuple(effect for effect in effects if effect.tokens or effect.unsized_tools)
    return ContextGrowth(tuple(sizes), found, complete is not False)


class _Scale:
    """Estimates each message once, though nearly every request of a thread holds it."""

    def __init__(self) -> None:
        self._tokens: dict[int, int] = {}
        # Keeps each weighed object alive, so that no other takes its id.
        self._weighed: list[object] = []
        self._schemas: dict[str, int] = {}

    def request(self, request: ModelRequest) -> tuple[int, int, int, int]:
        roles: Counter[str] = Counter()
        for message in request.messages:
            roles[message.role] += self._tokens.get(id(message)) or self._message(message)
        tools = sum(map(self._tool, request.tools))
        return roles["system"], tools, roles["user"] + roles["assistant"], roles["tool"]

    def effect(self, run_id: str, span: Span) -> Effect:
        tokens = unsized = 0
        for change in span.changes:
            if change.kind == "tools" and isinstance(change.before, list):
                for name in set(change.before) ^ set(change.after):
                    tokens += self._schemas.get(name, 0) * (1 if name in change.after else -1)
                    unsized += name not in self._schemas
            else:
                tokens += self._side(change, change.after) - self._side(change, change.before)
        return Effect(run_id, span.name, tokens, unsized)

    def _side(self, change: Change, side: Any) -> int:
        if change.kind.startswith("messages_") or change.kind == "tool_result":
            return self._messages(side)
        return text_tokens(as_text(side)) if change.kind in ("system_prompt", "tools") else 0

    def _messages(self, messages: Sequence[Message]) -> int:
        return sum(self._tokens.get(id(each)) or self._message(each) for each in messages)

    def _message(self, message: Message) -> int:
        self._weighed.append(message)
        return self._tokens.setdefault(id(message), message_tokens(message))

    def _tool(self, tool: dict[str, Any]) -> int:
        if id(tool) not in self._tokens:
            self._weighed.append(tool)
            self._tokens[id(tool)] = schema_tokens(tool)
            described = tool.get("function", tool) if isinstance(tool, dict) else {}
            self._schemas[str(described.get("name"))] = self._tokens[id(tool)]
        return self._tokens[id(tool)]
