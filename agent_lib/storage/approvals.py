"""The rows of approvals. A decision is written once and only its outcome moves on after that."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, insert, select, update

from agent_lib.records.approvals import Approval, Decision, Outcome, Verdict
from agent_lib.records.errors import NotFound
from agent_lib.storage.database import Connection
from agent_lib.storage.people import person_of
from agent_lib.storage.search import folded
from agent_lib.storage.tables.approvals import approvals

PENDING = approvals.c.decided_at.is_(None)
_IN_ORDER = select(approvals).order_by(approvals.c.created_at, approvals.c.number)
_COUNT = select(func.count()).select_from(approvals).where(PENDING)
_OF_RUN = _IN_ORDER.where(approvals.c.run_id == bindparam("run_id"))


@dataclass(frozen=True)
class Ask:
    """An approval, with its place among the graph's interrupts."""

    approval: Approval
    interrupt_id: str
    """For a breakpoint, which has none, the id of the checkpoint where the graph stands."""
    position: int | None = None
    """Its index in a batched interrupt."""


def record_of(row: Row[*tuple[Any, ...]]) -> Approval:
    verdict = row.decision and Verdict(
        row.decision,
        row.decided_by,
        row.decided_at,
        row.edited_args,
        row.message,
        row.outcome,
        row.executed_args,
    )
    return Approval(
        id=row.id,
        thread_id=row.thread_id,
        run_id=row.run_id,
        agent=row.agent,
        kind=row.kind,
        tool=row.tool,
        args=row.args,
        allowed_decisions=tuple(row.allowed_decisions),
        created_at=row.created_at,
        description=row.description,
        schema=row.schema,
        warning=row.warning,
        call_id=row.call_id,
        verdict=verdict,
    )


def oldest_first(
    connection: Connection,
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
) -> tuple[Approval, ...]:
    query = _IN_ORDER.where(*conditions).limit(limit).offset(offset)
    return tuple(map(record_of, connection.execute(query)))


def get(connection: Connection, approval_id: str) -> Approval:
    if not (found := oldest_first(connection, approvals.c.id == approval_id)):
        raise NotFound(f"There is no approval {approval_id!r}.")
    return found[0]


def of_run(connection: Connection, run_id: str) -> tuple[Approval, ...]:
    return tuple(map(record_of, connection.execute(_OF_RUN, {"run_id": run_id})))


def pending_of(connection: Connection, run_id: str) -> tuple[Approval, ...]:
    return tuple(approval for approval in of_run(connection, run_id) if not approval.verdict)


def count_pending(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    return connection.scalar(_COUNT.where(*conditions) if conditions else _COUNT) or 0


def last_pause(connection: Connection, run_id: str) -> list[Ask]:
    """What the run asked when it last paused."""
    rows = connection.execute(select(approvals).where(approvals.c.run_id == run_id)).all()
    last = max((row.created_at for row in rows), default=None)
    asks = [Ask(record_of(r), r.interrupt_id, r.position) for r in rows if r.created_at == last]
    return sorted(asks, key=lambda ask: ask.position or 0)


def add(connection: Connection, asks: Sequence[Ask]) -> None:
    for number, ask in enumerate(asks):
        person = person_of(connection, "run", ask.approval.run_id)
        columns = {name: item for name, item in vars(ask.approval).items() if name != "verdict"}
        place = {"interrupt_id": ask.interrupt_id, "position": ask.position, "number": number}
        connection.execute(
            insert(approvals), {**columns, **place, "words": _words(ask.approval), "person": person}
        )


def decide(connection: Connection, approval_id: str, decision: Decision, by: str) -> bool:
    """False if it was no longer pending."""
    values = {
        "decision": decision.type,
        "decided_by": by,
        "decided_at": time.time(),
        "edited_args": decision.args,
        "message": decision.message,
        "outcome": "waiting",
    }
    query = update(approvals).where(approvals.c.id == approval_id, PENDING)
    won = bool(connection.execute(query, values).rowcount)
    if won:
        _index(connection, approvals.c.id == approval_id)
    return won


def claim_announcement(connection: Connection, approval_id: str) -> bool:
    """True for one caller, and only while the approval is pending."""
    query = update(approvals).where(approvals.c.id == approval_id, PENDING, ~approvals.c.announced)
    return bool(connection.execute(query, {"announced": True}).rowcount)


def set_outcome(connection: Connection, approval_id: str, outcome: Outcome, **columns: Any) -> None:
    query = update(approvals).where(approvals.c.id == approval_id)
    connection.execute(query, {"outcome": outcome, **columns})


def close_pending(connection: Connection, run_id: str, by: str, reason: str | None) -> None:
    _close(connection, approvals.c.run_id == run_id, by, reason)
    _index(connection, approvals.c.run_id == run_id)


def forget_thread(connection: Connection, thread_id: str, by: str) -> None:
    """Keep who decided and when, and blank the rest."""
    of_thread = approvals.c.thread_id == thread_id
    _close(connection, of_thread, by, None)
    waiting = update(approvals).where(of_thread, approvals.c.outcome == "waiting")
    connection.execute(waiting, {"outcome": "not_run"})
    blanks = dict.fromkeys(("args", "edited_args", "executed_args", "message", "schema"))
    connection.execute(update(approvals).where(of_thread), {**blanks, "description": ""})
    _index(connection, of_thread)


def _close(connection: Connection, which: ColumnElement[bool], by: str, reason: str | None) -> None:
    values = {"decision": "close", "decided_by": by, "decided_at": time.time(), "message": reason}
    connection.execute(update(approvals).where(which, PENDING), {**values, "outcome": "not_run"})


def _index(connection: Connection, which: ColumnElement[bool]) -> None:
    for approval in oldest_first(connection, which):
        query = update(approvals).where(approvals.c.id == approval.id)
        connection.execute(query, {"words": _words(approval)})


def _words(approval: Approval) -> str:
    """What a search looks through."""
    ids = approval.id, approval.thread_id, approval.run_id
    parts = [ids, approval.agent, approval.tool, approval.args]
    if verdict := approval.verdict:
        parts += [verdict.by, verdict.args, verdict.message]
    return folded(" ".join(_leaves(parts)))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
