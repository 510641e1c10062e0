"""The rows of threads."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    ColumnElement,
    bindparam,
    delete,
    exists,
    insert,
    literal_column,
    select,
    update,
)

from agent_lib.records.errors import NotFound
from agent_lib.records.runs import Thread, Turn
from agent_lib.storage import approvals
from agent_lib.storage.database import Connection
from agent_lib.storage.people import only
from agent_lib.storage.runs import RunRow, records_of, row_of, rows_where, transcript_of
from agent_lib.storage.search import index_title, thread_has, threads_with
from agent_lib.storage.tables.comparisons import comparisons
from agent_lib.storage.tables.runs import runs, threads
from agent_lib.storage.unpacking import Reader

_THREADS = select(*(threads.c[field.name] for field in fields(Thread)))
_BY_ID = _THREADS.where(threads.c.id == bindparam("thread_id"))
# Written out, because a database uses a partial index only for a condition that it can read.
_LISTED = threads.c.origin != literal_column("'comparison'")
_LIST = _THREADS.where(_LISTED).order_by(threads.c.updated_at.desc())
_CHATS = _THREADS.where(threads.c.origin == "chat").order_by(threads.c.updated_at.desc())
_NEWEST = 500
_INSERT = insert(threads)
_UPDATE = update(threads).where(threads.c.id == bindparam("thread_id"))


def find(connection: Connection, thread_id: str) -> Thread | None:
    row = connection.execute(_BY_ID, {"thread_id": thread_id}).first()
    return None if row is None else Thread(*row)


def get(connection: Connection, thread_id: str) -> Thread:
    if (thread := find(connection, thread_id)) is None:
        raise NotFound(f"There is no thread {thread_id!r}.")
    return thread


def recent(
    connection: Connection, search: str = "", limit: int | None = None, person: str | None = None
) -> list[Thread]:
    # What a person has besides comparisons is chats, and naming that lets their index do the work.
    listed = _LIST if person is None else _CHATS.where(*only(threads, person))

    def found(*conditions: ColumnElement[bool]) -> list[Thread]:
        return [Thread(*row) for row in connection.execute(listed.where(*conditions).limit(limit))]

    if not search.strip():
        return found()
    # A common word fills the list from the newest threads, without reading all the others.
    since = connection.scalar(
        listed.with_only_columns(threads.c.updated_at).offset(_NEWEST).limit(1)
    )
    if person is not None and since is None:
        return found(thread_has(search))
    if limit and since is not None:
        newest = found(threads.c.updated_at > since, thread_has(search))
        if len(newest) == limit:
            return newest
    return found(threads_with(search))


def rename(connection: Connection, thread_id: str, title: str) -> None:
    change(connection, thread_id, title=title)
    index_title(connection, thread_id, title)


def add(connection: Connection, **columns: Any) -> None:
    now = time.time()
    connection.execute(_INSERT, {"created_at": now, "updated_at": now, **columns})


def change(connection: Connection, thread_id: str, **columns: Any) -> None:
    connection.execute(_UPDATE, {"thread_id": thread_id, **columns})


def open_run(connection: Connection, thread: Thread) -> RunRow | None:
    """The run that is running or paused. It is always the head."""
    head = row_of(connection, thread.head_run_id) if thread.head_run_id else None
    return head if head and head.status in ("running", "paused") else None


def every_turn(connection: Connection, thread_id: str) -> list[Turn]:
    """The turns of all branches, oldest first."""
    rows = sorted(rows_where(connection, runs.c.thread_id == thread_id), key=lambda r: r.started_at)
    branches = defaultdict(list)
    for row in rows:
        branches[row.parent_run_id].append(row.id)
    reader = Reader(connection, thread_id)
    return [
        Turn(run, tuple(transcript_of(row, reader)), tuple(branches[row.parent_run_id]))
        for row, run in zip(rows, records_of(connection, rows, reader), strict=True)
    ]


def has_later_turns(connection: Connection, thread: Thread) -> bool:
    """True after a fork, until a message starts the new branch."""
    later = exists().where(
        runs.c.thread_id == thread.id, runs.c.parent_run_id == thread.head_run_id
    )
    return thread.head_run_id is not None and bool(connection.scalar(select(later)))


def unused_since(
    connection: Connection, moment: float, among: Sequence[str] | None = None
) -> list[str]:
    """The threads in which nothing has run since, nor runs or waits for a decision now."""
    live = runs.c.status.in_(("running", "paused")) | (runs.c.ended_at >= moment)
    derived = threads.alias()
    in_comparison = exists().where(
        derived.c.source_thread_id == threads.c.id,
        comparisons.c.id == derived.c.id,
        comparisons.c.ended_at.is_(None) | (comparisons.c.ended_at >= moment),
    )
    query = select(threads.c.id).where(
        threads.c.updated_at < moment,
        _LISTED,
        ~exists().where(runs.c.thread_id == threads.c.id, live),
        ~in_comparison,
    )
    if among is not None:
        query = query.where(threads.c.id.in_(among))
    return list(connection.scalars(query))


def remove(connection: Connection, thread_id: str, by: str) -> None:
    """Call `Database.erase` after the transaction."""
    approvals.forget_thread(connection, thread_id, by)
    connection.execute(delete(threads).where(threads.c.id == thread_id))
