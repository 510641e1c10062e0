"""Looking through the approvals queue and its history."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, select

from agent_lib.records.approval_history import ApprovalFilter
from agent_lib.records.approvals import Approval
from agent_lib.storage.approvals import PENDING, oldest_first, record_of
from agent_lib.storage.database import Connection
from agent_lib.storage.people import only
from agent_lib.storage.search import folded
from agent_lib.storage.tables.approvals import approvals
from agent_lib.storage.tables.runs import runs, threads


def matching(where: ApprovalFilter, person: str | None) -> Iterator[ColumnElement[bool]]:
    yield from only(approvals, person)
    for name in ("agent", "tool", "decision", "outcome"):
        if value := getattr(where, name):
            # As an expression, it leaves the planner the index that gives the order.
            yield approvals.c[name].concat("") == value
    for word in folded(where.search).split()[:20]:
        yield approvals.c.words.contains(word[:200], autoescape=True)


def pending_names(connection: Connection, person: str | None) -> tuple[list[str], list[str]]:
    """The agents and the tools that have an approval pending."""
    query = (
        select(approvals.c.agent, approvals.c.tool)
        .where(PENDING, *only(approvals, person))
        .distinct()
    )
    rows = connection.execute(query).all()
    return sorted({row.agent for row in rows}), sorted({row.tool for row in rows if row.tool})


def with_ids(
    connection: Connection, ids: Sequence[str], person: str | None
) -> tuple[Approval, ...]:
    return oldest_first(connection, approvals.c.id.in_(ids), *only(approvals, person))


def history(
    connection: Connection,
    where: ApprovalFilter,
    person: str | None,
    limit: int | None,
    offset: int,
) -> Iterator[Approval]:
    """The latest decision first. Use it up within the transaction."""
    order = approvals.c.decided_at.desc(), approvals.c.created_at.desc(), approvals.c.number.desc()
    query = select(approvals).where(~PENDING, *matching(where, person)).order_by(*order)
    return map(record_of, connection.execute(query.limit(limit).offset(offset)))


def stranded(connection: Connection, person: str | None, limit: int | None) -> tuple[Approval, ...]:
    """Decided and not acted on, in a run that failed and is still its thread's last turn."""
    failed_head = (
        select(runs.c.id)
        .join(threads, threads.c.id == runs.c.thread_id)
        .where(runs.c.id == approvals.c.run_id, threads.c.head_run_id == runs.c.id)
        .where(runs.c.status == "failed")
    )
    waiting = approvals.c.outcome == "waiting"
    # As an expression, it leaves the planner the index of outcomes.
    own = [] if person is None else [approvals.c.person.concat("") == person]
    return oldest_first(connection, waiting, *own, failed_head.exists(), limit=limit)


def asked_before(connection: Connection, moment: float, limit: int) -> tuple[Approval, ...]:
    return oldest_first(connection, PENDING, approvals.c.created_at <= moment, limit=limit)


def unannounced(
    connection: Connection, run_id: str | None, limit: int | None
) -> tuple[Approval, ...]:
    of_run = [approvals.c.run_id == run_id] if run_id else []
    return oldest_first(connection, PENDING, ~approvals.c.announced, *of_run, limit=limit)
