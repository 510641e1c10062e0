"""Finding runs, newest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal

from sqlalchemy import ColumnElement, func, select

from agent_lib.storage import search, usage
from agent_lib.storage.database import Connection
from agent_lib.storage.runs import RunRow
from agent_lib.storage.tables.runs import runs

Facet = Literal["agent", "model"]

_MOST_VALUES = 200


@dataclass(frozen=True)
class RunFilter:
    """A run must match every field that is set."""

    thread: str | None = None
    agent: str | None = None
    model: str | None = None
    """Any model that the run called, even one that failed."""
    status: str | None = None
    tool: str | None = None
    middleware: str | None = None
    origin: str | None = None
    since: date | None = None
    until: date | None = None
    """Both days count, in this machine's time zone."""
    text: str | None = None
    """Words of the question or the answer, or the id of a run or a thread."""


def find(connection: Connection, wanted: RunFilter, limit: int, offset: int = 0) -> list[RunRow]:
    query = select(runs).where(*_conditions(connection, wanted))
    query = query.order_by(runs.c.started_at.desc()).limit(limit).offset(offset)
    return list(connection.execute(query))


def values_of(connection: Connection, facet: Facet) -> list[str]:
    """Hops through the column's index, where DISTINCT would read all of it."""
    column, values = runs.c[facet], [""]
    while len(values) <= _MOST_VALUES and (
        value := connection.scalar(select(func.min(column)).where(column > values[-1]))
    ):
        values.append(value)
    return values[1:]


def next_turn(connection: Connection, row: RunRow) -> str | None:
    """The newest of the turns that follow this one."""
    query = select(runs.c.started_at, runs.c.id).where(
        runs.c.thread_id == row.thread_id, runs.c.parent_run_id == row.id
    )
    return max(map(tuple, connection.execute(query)), default=(0, None))[1]


def _conditions(connection: Connection, wanted: RunFilter) -> Iterator[ColumnElement[bool]]:
    for column, value in (
        (runs.c.thread_id, wanted.thread),
        (runs.c.agent, wanted.agent),
        (runs.c.status, wanted.status),
        (runs.c.origin, wanted.origin),
    ):
        if value:
            yield column == value
    for kind in ("model", "tool", "middleware"):
        if name := getattr(wanted, kind):
            yield runs.c.id.in_(usage.runs_using(kind, name))
    if wanted.since:
        yield runs.c.started_at >= _timestamp(wanted.since, time.min)
    if wanted.until:
        yield runs.c.started_at <= _timestamp(wanted.until, time.max)
    if text := (wanted.text or "").strip():
        named = (runs.c.id == text) | (runs.c.thread_id == text)
        is_id = connection.scalar(select(runs.c.id).where(named).limit(1))
        said = runs.c.id.in_(search.runs_with(text))
        yield named | said if is_id else said


def _timestamp(day: date, moment: time) -> float:
    # The ends of the calendar have no timestamp.
    return datetime.combine(min(max(day, date(1971, 1, 1)), date(2999, 1, 1)), moment).timestamp()
