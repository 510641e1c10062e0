"""The rows of runs, and their transcripts."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    bindparam,
    delete,
    insert,
    literal,
    select,
    update,
)

from agent_lib.records.errors import NotFound
from agent_lib.records.messages import Message
from agent_lib.records.runs import Badge, Run, Turn
from agent_lib.records.usage import Usage
from agent_lib.storage import approvals
from agent_lib.storage.database import Connection
from agent_lib.storage.tables.runs import checkpoints, raw_inputs, runs
from agent_lib.storage.unpacking import Reader, dumps, loads

RunRow = Row[*tuple[Any, ...]]

_USAGE = [field.name for field in fields(Usage)]
_NO_LIMIT = 2**31 - 1
_BY_ID = select(runs).where(runs.c.id == bindparam("run_id"))
_RUNNING = select(runs.c.id, runs.c.owner, runs.c.origin, runs.c.stop_requested).where(
    runs.c.status == "running"
)
_FAMILY = (
    select(runs.c.parent_run_id, runs.c.id)
    .where(runs.c.thread_id == bindparam("thread_id"))
    .order_by(runs.c.started_at)
)
_CHILDREN = _FAMILY.where(runs.c.parent_run_id.in_(bindparam("parents", expanding=True)))
_HAS_CHECKPOINT = select(checkpoints.c.run_id).where(checkpoints.c.run_id == bindparam("run_id"))
_DROP_RAW_INPUT = delete(raw_inputs).where(raw_inputs.c.run_id == bindparam("run_id"))
_INSERT = insert(runs)
_UPDATE = update(runs).where(runs.c.id == bindparam("run_id"))
_UPDATE_OWNED = update(runs).where(
    runs.c.id == bindparam("run_id"),
    runs.c.owner == bindparam("by"),
    runs.c.status == "running",
)


class Entry(NamedTuple):
    """One message of a transcript."""

    key: bytes
    ran_with: Any = None


def pack_transcript(entries: Sequence[Entry]) -> bytes:
    return dumps([list(entry) for entry in entries])


def entries_of(row: RunRow, reader: Reader) -> list[Entry]:
    return [Entry(*entry) for entry in reader.unpack(row.transcript)]


def transcript_of(row: RunRow, reader: Reader) -> list[Message]:
    entries = entries_of(row, reader)
    messages = reader.messages([entry.key for entry in entries])
    return [
        message if entry.ran_with is None else replace(message, ran_with=entry.ran_with)
        for entry, message in zip(entries, messages, strict=True)
    ]


def row_of(connection: Connection, run_id: str) -> RunRow:
    row = connection.execute(_BY_ID, {"run_id": run_id}).first()
    if row is None:
        raise NotFound(f"There is no run {run_id!r}.")
    return row


def get(connection: Connection, run_id: str) -> Run:
    return records_of(connection, [row_of(connection, run_id)])[0]


def usage_of(row: RunRow) -> Usage:
    return Usage(*(getattr(row, name) for name in _USAGE))


def records_of(
    connection: Connection, rows: Sequence[RunRow], reader: Reader | None = None
) -> list[Run]:
    """`reader` saves queries when all the rows are of its thread."""

    def answer(row: RunRow) -> str | None:
        if row.answer is None:
            return None
        return str((reader or Reader(connection, row.thread_id)).messages([row.answer])[0].text)

    return [
        Run(
            run_id=row.id,
            thread_id=row.thread_id,
            status=row.status,
            answer=answer(row),
            error=row.error,
            usage=usage_of(row),
            approvals=approvals.pending_of(connection, row.id) if row.status == "paused" else (),
            agent=row.agent,
            code_version=row.code_version,
            origin=row.origin,
            prompt=row.prompt,
            started_at=row.started_at,
            ended_at=row.ended_at,
            seconds=row.seconds,
            first_token=row.first_token,
            model=row.model,
            scripted=row.scripted,
            partial=row.partial,
            failure=row.failure,
            parent_run_id=row.parent_run_id,
            structured_response=row.structured_response,
            badges=tuple(Badge(*badge) for badge in row.badges or ()),
        )
        for row in rows
    ]


def add(connection: Connection, **columns: Any) -> None:
    connection.execute(_INSERT, {"status": "running", "started_at": time.time(), **columns})


def change(connection: Connection, run_id: str, **columns: Any) -> None:
    connection.execute(_UPDATE, {"run_id": run_id, **columns})


def change_owned(connection: Connection, run_id: str, by: str, **columns: Any) -> bool:
    """False if the run is no longer running under this owner, who must then write nothing."""
    return bool(connection.execute(_UPDATE_OWNED, {"run_id": run_id, "by": by, **columns}).rowcount)


def claim(connection: Connection, run_id: str, owner: str) -> None:
    """Set a run going again."""
    cleared = dict.fromkeys(("ended_at", "error", "failure", "answer", "job_id"))
    change(connection, run_id, status="running", owner=owner, stop_requested=False, **cleared)


def rows_where(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[RunRow]:
    return connection.execute(select(runs).where(*conditions)).all()


def running(connection: Connection) -> Sequence[RunRow]:
    return connection.execute(_RUNNING).all()


def ancestry(connection: Connection, run_id: str, limit: int | None = None) -> Sequence[RunRow]:
    """A run and the turns before it, oldest first."""
    wanted = {"run_id": run_id, "limit": _NO_LIMIT if limit is None else limit}
    return connection.execute(_ancestry_query(), wanted).all()


@cache
def _ancestry_query() -> Select[*tuple[Any, ...]]:
    start = select(runs.c.id, runs.c.parent_run_id, literal(1).label("depth"))
    line = start.where(runs.c.id == bindparam("run_id")).cte(recursive=True)
    step = select(runs.c.id, runs.c.parent_run_id, line.c.depth + 1)
    step = step.where(runs.c.id == line.c.parent_run_id, line.c.depth < bindparam("limit"))
    line = line.union_all(step)
    return select(runs).join(line, line.c.id == runs.c.id).order_by(line.c.depth.desc())


def turns(connection: Connection, run_id: str, limit: int | None = None) -> list[Turn]:
    rows = ancestry(connection, run_id, limit)
    if not rows:
        return []
    thread_id = rows[0].thread_id
    reader = Reader(connection, thread_id)
    stored = (loads(row.transcript, lambda code, data: None) for row in rows)
    reader.objects.fetch(key for entries in stored for key, _ in entries)
    query, wanted = _FAMILY, {"thread_id": thread_id}
    if limit is not None and rows[0].parent_run_id:
        query = _CHILDREN
        wanted["parents"] = [row.parent_run_id for row in rows]
    siblings: dict[str | None, list[str]] = defaultdict(list)
    for parent, sibling in connection.execute(query, wanted):
        siblings[parent].append(sibling)
    return [
        Turn(run, tuple(transcript_of(row, reader)), tuple(siblings[row.parent_run_id]))
        for row, run in zip(rows, records_of(connection, rows, reader), strict=True)
    ]


def newest_descendant(connection: Connection, row: RunRow) -> str:
    """The last turn of the branch that goes through this run."""
    newest_child = dict(connection.execute(_FAMILY, {"thread_id": row.thread_id}).all())
    run_id: str = row.id
    while run_id in newest_child:
        run_id = newest_child[run_id]
    return run_id


def has_checkpoint(connection: Connection, run_id: str) -> bool:
    return connection.scalar(_HAS_CHECKPOINT, {"run_id": run_id}) is not None


def raw_input(connection: Connection, run_id: str) -> Any:
    """The content of a message that the agent's PII middleware has yet to see."""
    body = connection.scalar(select(raw_inputs.c.body).where(raw_inputs.c.run_id == run_id))
    return loads(body) if body else None


def keep_raw_input(connection: Connection, run_id: str, content: Any) -> None:
    connection.execute(insert(raw_inputs), {"run_id": run_id, "body": dumps(content)})


def drop_raw_input(connection: Connection, run_id: str) -> bool:
    """If this gives True, call `Database.erase` after the transaction."""
    return bool(connection.execute(_DROP_RAW_INPUT, {"run_id": run_id}).rowcount)
