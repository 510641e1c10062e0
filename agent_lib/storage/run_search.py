"""Finding runs, newest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal, get_args

from sqlalchemy import ColumnElement, Select, func, select

from agent_lib.records.runs import Origin
from agent_lib.storage import search, usage
from agent_lib.storage.database import Connection
from agent_lib.storage.people import only
from agent_lib.storage.runs import RunRow
from agent_lib.storage.tables.runs import runs
from agent_lib.storage.tables.usage import usage_casts

Facet = Literal["agent", "model", "tool", "middleware"]

_MOST_VALUES = 500
_LATEST = 1000
_NEWEST_FIRST = runs.c.started_at.desc()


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


def find(
    connection: Connection, wanted: RunFilter, person: str | None, limit: int, offset: int = 0
) -> list[RunRow]:
    conditions = list(_conditions(wanted, person))
    query = select(runs).where(*conditions)
    query = query.order_by(_NEWEST_FIRST).limit(limit).offset(offset)
    lists = list(_id_lists(connection, wanted))
    if lists:
        # What is common fills the page from the latest runs. Only what is rare costs a full search.
        latest = select(runs.c.started_at).where(*conditions).order_by(_NEWEST_FIRST)
        since = connection.scalar(latest.limit(1).offset(_LATEST + offset))
        listed = (ids.where(ids.selected_columns[0] == runs.c.id).exists() for ids in lists)
        recent = query.where(runs.c.started_at >= (since or 0), *listed)
        found = list(connection.execute(recent))
        if since is None or len(found) == limit:
            return found
    return list(connection.execute(query.where(*map(runs.c.id.in_, lists))))


def values_of(connection: Connection, facet: Facet, person: str | None) -> list[str]:
    if person is not None:
        totals = usage.Totals(connection, get_args(Origin), None, person)
        sheets = totals.sheets("month", date.min, date.max)
        if facet == "agent":
            return sorted({bucket.agent for bucket in sheets})
        keys = (key for sheet in sheets.values() for key in sheet)
        return sorted({name for kind, name, _ in keys if kind == facet and name})[:_MOST_VALUES]
    if facet != "agent":
        used = select(usage_casts.c.name).where(usage_casts.c.kind == facet).distinct()
        return sorted(connection.scalars(used.limit(_MOST_VALUES)))
    # Hops through the index, where DISTINCT would read all of it.
    names = [""]
    while len(names) <= _MOST_VALUES and (
        name := connection.scalar(select(func.min(runs.c.agent)).where(runs.c.agent > names[-1]))
    ):
        names.append(name)
    return names[1:]


def next_turn(connection: Connection, row: RunRow) -> str | None:
    """The newest of the turns that follow this one."""
    query = select(runs.c.started_at, runs.c.id).where(
        runs.c.thread_id == row.thread_id, runs.c.parent_run_id == row.id
    )
    newest = max(connection.execute(query), key=tuple, default=None)
    return str(newest.id) if newest else None


def _conditions(wanted: RunFilter, person: str | None) -> Iterator[ColumnElement[bool]]:
    # An expression keeps the planner off a column's index, and so on the narrower one.
    if person is not None:
        yield from [runs.c.person.concat("") == person] if wanted.thread else only(runs, person)
    for column, value in (
        (runs.c.thread_id, wanted.thread),
        (runs.c.agent, wanted.agent),
        (runs.c.status, wanted.status),
        (runs.c.origin if person is None else runs.c.origin.concat(""), wanted.origin),
    ):
        if value:
            yield column == value
    if wanted.since:
        yield runs.c.started_at >= _timestamp(wanted.since, time.min)
    if wanted.until:
        yield runs.c.started_at <= _timestamp(wanted.until, time.max)


def _id_lists(connection: Connection, wanted: RunFilter) -> Iterator[Select[str]]:
    """Queries for ids. A run must be in the result of each."""
    for kind in ("model", "tool", "middleware"):
        if name := getattr(wanted, kind):
            yield usage.runs_using(kind, name)
    if text := (wanted.text or "").strip():
        other = runs.alias()
        named = select(other.c.id).where((other.c.id == text) | (other.c.thread_id == text))
        said = search.runs_with(text)
        # A thread's id may also be an ordinary word.
        if connection.scalar(named.limit(1)):
            said = select(named.union(said).subquery())
        yield said


def _timestamp(day: date, moment: time) -> float:
    # The ends of the calendar have no timestamp.
    return datetime.combine(min(max(day, date(1971, 1, 1)), date(2999, 1, 1)), moment).timestamp()
