"""Threads, and the runs that are their turns."""

from dataclasses import dataclass
from typing import Any, Literal

from agent_lib.records.approvals import Approval
from agent_lib.records.messages import Message
from agent_lib.records.spans import Span
from agent_lib.records.usage import Usage

RunStatus = Literal["running", "completed", "paused", "stopped", "failed"]
Origin = Literal["chat", "recorded", "comparison"]
"""Who ran the agent: Hookline, the user's own script under `record()`, or a comparison."""
Failure = Literal[
    "auth",
    "unknown_model",
    "rate_limit",
    "context_length",
    "unreachable",
    "timeout",
    "provider",
    "blocked",
    "limit",
    "bad_tool_call",
    "crashed",
    "storage",
    "agent",
]
BadgeKind = Literal[
    "fallback", "retry", "redaction", "summary", "trim", "limit", "ended", "replaced", "guard"
]


@dataclass(frozen=True)
class Badge:
    """Something notable that happened in a run, and the span where it did."""

    kind: BadgeKind
    span_id: int
    text: str


@dataclass(frozen=True)
class Run:
    """One turn. It keeps its id, trace and totals across pauses."""

    run_id: str
    thread_id: str
    status: RunStatus
    answer: str | None
    error: str | None
    usage: Usage
    approvals: tuple[Approval, ...]
    """Those pending."""
    agent: str
    code_version: str
    origin: Origin
    prompt: str
    """The start of the user's message."""
    started_at: float
    ended_at: float | None = None
    seconds: float = 0.0
    """Time spent running, without the time spent waiting for a person."""
    first_token: float | None = None
    model: str | None = None
    """The model that answered last."""
    scripted: bool = False
    partial: bool = False
    """The graph was built by hand or before `instrument()`, so some hooks may be missing."""
    failure: Failure | None = None
    parent_run_id: str | None = None
    """The turn before this one. Runs with the same parent are branches."""
    structured_response: Any = None
    badges: tuple[Badge, ...] = ()


@dataclass(frozen=True)
class Turn:
    """A run with its part of the transcript, which begins with the user's message."""

    run: Run
    messages: tuple[Message, ...]
    branches: tuple[str, ...] = ()
    """This run and its alternatives, oldest first."""


@dataclass(frozen=True)
class Thread:
    id: str
    title: str
    agent: str
    origin: Origin
    created_at: float
    updated_at: float
    head_run_id: str | None
    """The last turn of the branch in view."""
    context: dict[str, Any] | None = None


@dataclass(frozen=True)
class Trace:
    run: Run
    spans: tuple[Span, ...]
    """In start order."""


@dataclass(frozen=True)
class Layer:
    """One middleware of the stack that a run went through."""

    name: str
    type: str
    hooks: tuple[str, ...]


@dataclass(frozen=True)
class Outline:
    """The shape of the agent that made a run."""

    middleware: tuple[Layer, ...]
    tools: tuple[str, ...]
    nodes: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
