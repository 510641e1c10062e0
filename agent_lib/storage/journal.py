"""The tool calls that a run has started. It is what keeps a tool from running twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, delete, select

from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.tables.runs import journal
from agent_lib.storage.unpacking import Reader, dumps

_SAVE = upsert(journal)
_OF_RUN = journal.c.run_id == bindparam("run_id")
_CLEAR = delete(journal).where(_OF_RUN)


@dataclass(frozen=True)
class Record:
    tool: str
    call_id: str | None
    message_id: str | None
    """The agent's last message when the tool started. Providers repeat call ids."""
    subagent: str | None
    wrapped: bool
    started_at: float
    state: Literal["started", "finished", "failed", "interrupted", "cancelled"] = "started"
    result: Any = None
    error: Sequence[str] | None = None
    """The exception's class, its text and its class's module."""


def save(connection: Connection, run_id: str, prepared: dict[str, dict[str, Any]]) -> None:
    """`prepared` has the packed fields of each record, by key."""
    if prepared:
        rows = [{"run_id": run_id, "key": key, "body": dumps(it)} for key, it in prepared.items()]
        connection.execute(_SAVE, rows)


def load(connection: Connection, run_id: str, reader: Reader) -> dict[str, Record]:
    query = select(journal.c.key, journal.c.body).where(_OF_RUN)
    rows = connection.execute(query, {"run_id": run_id}).all()
    records = ((key, Record(**reader.unpack(body))) for key, body in rows)
    return dict(sorted(records, key=lambda pair: pair[1].started_at))


def clear(connection: Connection, run_id: str) -> None:
    connection.execute(_CLEAR, {"run_id": run_id})
