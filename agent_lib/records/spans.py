"""The spans of a run's trace, and what each of them changed."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from agent_lib.records.messages import Message
from agent_lib.records.usage import Usage

Hook = Literal[
    "before_agent",
    "before_model",
    "wrap_model_call",
    "after_model",
    "wrap_tool_call",
    "after_agent",
]
HOOKS: tuple[Hook, ...] = get_args(Hook)

SpanKind = Literal["hook", "model", "tool", "guard"]
SpanStatus = Literal["running", "ok", "error", "paused", "stopped"]
ChangeKind = Literal[
    "messages_added",
    "messages_removed",
    "messages_rewritten",
    "messages_reordered",
    "system_prompt",
    "model",
    "settings",
    "tools",
    "response_format",
    "structured_response",
    "tool",
    "tool_args",
    "tool_result",
    "state",
    "jump",
    "skipped",
    "repeated",
    "caught",
    "guard",
]
Direction = Literal["in", "out", "state"]
"""`in`: the request that a wrap hook passed on. `out`: its response. `state`: the agent's state."""


@dataclass(frozen=True)
class Change:
    """One thing that a span itself changed.

    For the `messages_*` kinds and `tool_result`, `before` and `after` are lists of `Message`
    (pairwise when rewritten). For the others they are JSON values.
    """

    kind: ChangeKind
    direction: Direction
    summary: str
    """Plain words that follow the span's name: "rewrote 1 message"."""
    before: Any = None
    after: Any = None
    key: str | None = None
    """The state key, for kind `state`."""
    attempt: int | None = None
    """Which call of a wrap hook's handler this went into, from 1."""
    in_place: bool = False
    private: bool = False
    """The state key is a middleware's own bookkeeping."""
    taken: bool | None = None
    """Whether the graph followed a jump."""


@dataclass(frozen=True)
class ModelAttempt:
    usage: Usage
    provider: str | None = None
    model_id: str | None = None
    """The provider's name for the model. The span has the configured name, if there is one."""
    answering: bool = True
    """False for a call that a hook or a tool made for its own ends, or that a subagent made."""
    scripted: bool = False
    first_token: float | None = None
    """Seconds from the span's start."""
    finish_reason: str | None = None
    status_code: int | None = None
    response: Message | None = None
    """The reply, or as much of it as arrived."""
    request_key: str | None = None


@dataclass(frozen=True)
class ModelRequest:
    """Exactly what one model attempt received."""

    messages: tuple[Message, ...]
    tools: tuple[dict[str, Any], ...]
    settings: dict[str, Any]


@dataclass(frozen=True)
class ToolUse:
    call_id: str | None
    args: Any
    """The arguments that really ran."""
    result: Message | None = None
    executed: bool = True
    """False if a guard answered in the tool's place."""


@dataclass(frozen=True)
class Span:
    id: int
    """Spans are numbered from 1 in the order in which they start."""
    parent_id: int | None
    kind: SpanKind
    name: str
    hook: Hook | None
    status: SpanStatus
    start: float
    end: float | None
    agent: str | None = None
    """The name of the agent or subagent, if it has one."""
    error: str | None = None
    changes: tuple[Change, ...] = ()
    model: ModelAttempt | None = None
    tool: ToolUse | None = None
    own_seconds: float | None = None
    """For a hook: the time in its own code, without its handler's time or the recorder's."""

    @property
    def seconds(self) -> float:
        return 0.0 if self.end is None else self.end - self.start
