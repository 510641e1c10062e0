"""The rows of threads."""

import time
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from agent_lib.records.errors import NotFound
from agent_lib.records.runs import Thread
from agent_lib.storage import approvals
from agent_lib.storage.database import Connection
from agent_lib.storage.runs import RunRow, rows_where
from agent_lib.storage.search import runs_with
from agent_lib.storage.tables.runs import runs, threads

_THREADS = select(*(threads.c[field.name] for field in fields(Thread)))
_BY_ID = _THREADS.where(threads.c.id == bindparam("thread_id"))
_UPDATE = update(threads).where(threads.c.id == bindparam("thread_id"))


def find(connection: Connection, thread_id: str) -> Thread | None:
    row = connection.execute(_BY_ID, {"thread_id": thread_id}).first()
    return None if row is None else Thread(*row)


def get(connection: Connection, thread_id: str) -> Thread:
    if (thread := find(connection, thread_id)) is None:
        raise NotFound(f"There is no thread {thread_id!r}.")
    return thread


def recent(connection: Connection, search: str = "", limit: int | None = None) -> list[Thread]:
    query = _THREADS.where(threads.c.origin != "comparison")
    if search.strip():
        said = select(runs.c.thread_id).where(runs.c.id.in_(runs_with(search)))
        titled = threads.c.title.icontains(search.strip(), autoescape=True)
        query = query.where(titled | threads.c.id.in_(said))
    query = query.order_by(threads.c.updated_at.desc()).limit(limit)
    return [Thread(*row) for row in connection.execute(query)]


def add(connection: Connection, **columns: Any) -> None:
    now = time.time()
    connection.execute(insert(threads), {"created_at": now, "updated_at": now, **columns})


def change(connection: Connection, thread_id: str, **columns: Any) -> None:
    connection.execute(_UPDATE, {"thread_id": thread_id, **columns})


def open_run(connection: Connection, thread: Thread) -> RunRow | None:
    """The run that is running or paused. It is always the head."""
    is_open = runs.c.status.in_(("running", "paused"))
    rows: Sequence[RunRow] = rows_where(connection, runs.c.id == thread.head_run_id, is_open)
    return rows[0] if rows else None


def remove(connection: Connection, thread_id: str, by: str) -> None:
    """Call `Database.erase` after the transaction."""
    approvals.forget_thread(connection, thread_id, by)
    connection.execute(delete(threads).where(threads.c.id == thread_id))
