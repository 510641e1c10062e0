"""Choosing approvals, and telling what became of them, for pages, commands and CSV alike."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from agent_lib.records.approvals import Approval, Outcome
from agent_lib.records.csv_export import to_csv
from agent_lib.records.errors import AlreadyDecided

EXPIRY = "expiry"
"""Whom the history names for an approval that nobody decided in time."""

OUTCOMES: dict[Outcome, str] = {
    "waiting": "Not carried out yet",
    "started": "Running",
    "ran": "Ran",
    "failed": "Ran and failed",
    "unknown": "Outcome unknown",
    "not_run": "Not run",
    "continued": "Continued",
}
DECISIONS = {
    "approve": "Approved",
    "edit": "Edited",
    "reject": "Rejected",
    "respond": "Answered",
    "close": "Closed",
}
_COLUMNS = (
    "id",
    "asked_at",
    "decided_at",
    "decided_by",
    "decision",
    "message",
    "outcome",
    "kind",
    "tool",
    "proposed_args",
    "edited_args",
    "executed_args",
    "agent",
    "thread_id",
    "run_id",
)


class Expired(AlreadyDecided):
    """The decision came after `approvals.expire_after`."""


@dataclass(frozen=True)
class ApprovalFilter:
    search: str = ""
    """Words that must all appear in the ids, names, arguments or message, in any letter case."""
    agent: str | None = None
    tool: str | None = None
    decision: str | None = None
    outcome: str | None = None


def subject(approval: Approval) -> str:
    return approval.tool or approval.kind.title()


def history_csv(decided: Iterable[Approval]) -> bytes:
    rows = (
        (
            each.id,
            _utc(each.created_at),
            _utc(verdict.at),
            verdict.by,
            verdict.decision,
            verdict.message if isinstance(verdict.message, str) else _json(verdict.message),
            verdict.outcome,
            each.kind,
            each.tool,
            _json(each.args),
            _json(verdict.args),
            _json(verdict.executed_args),
            each.agent,
            each.thread_id,
            each.run_id,
        )
        for each in decided
        if (verdict := each.verdict)
    )
    return to_csv(_COLUMNS, rows)


def _utc(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)
