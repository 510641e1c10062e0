"""What a paused run asks of a person, and what the person decides."""

from dataclasses import dataclass
from typing import Any, Literal

DecisionType = Literal["approve", "edit", "reject", "respond"]
ApprovalKind = Literal["tool", "question", "breakpoint"]
"""A gated tool call, a plain `interrupt(value)`, or `interrupt_before` / `interrupt_after`."""
Outcome = Literal["waiting", "started", "ran", "failed", "unknown", "not_run", "continued"]
"""What came of a decision. `waiting`: the run has not acted on it yet."""


@dataclass(frozen=True)
class Decision:
    type: DecisionType
    args: dict[str, Any] | None = None
    """For `edit`: all of the tool's arguments."""
    message: Any = None
    """The reason for `reject`, or the reply for `respond`. A question takes any JSON value."""


@dataclass(frozen=True)
class Verdict:
    """A decision as the history keeps it."""

    decision: DecisionType | Literal["close"]
    by: str
    at: float
    args: dict[str, Any] | None = None
    message: Any = None
    outcome: Outcome = "waiting"
    executed_args: Any = None


@dataclass(frozen=True)
class Approval:
    id: str
    thread_id: str
    run_id: str
    agent: str
    kind: ApprovalKind
    tool: str | None
    args: Any
    """The tool's arguments, a question's value, or the nodes that a breakpoint holds back."""
    allowed_decisions: tuple[DecisionType, ...]
    created_at: float
    description: str = ""
    schema: dict[str, Any] | None = None
    """JSON Schema of the tool's arguments, or of a question's reply."""
    warning: str | None = None
    call_id: str | None = None
    verdict: Verdict | None = None
    """None while pending."""
