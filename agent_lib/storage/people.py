"""Whose a row is."""

from typing import Literal

from sqlalchemy import ColumnElement, Table, bindparam, literal_column, select

from agent_lib.storage.database import Connection
from agent_lib.storage.tables.approvals import approvals
from agent_lib.storage.tables.runs import runs, threads

Kind = Literal["thread", "run", "approval", "comparison"]

# A comparison has a thread of its own id.
_TABLES = {"thread": threads, "run": runs, "approval": approvals, "comparison": threads}
_PERSON = {
    kind: select(table.c.person).where(table.c.id == bindparam("id"))
    for kind, table in _TABLES.items()
}


def person_of(connection: Connection, kind: Kind, row_id: str) -> str | None:
    """None if there is no such row."""
    person: str | None = connection.scalar(_PERSON[kind], {"id": row_id})
    return person


def only(table: Table, person: str | None) -> list[ColumnElement[bool]]:
    """The conditions that keep one person's rows. None keeps everyone's."""
    if person is None:
        return []
    # The second is written out, because a database uses a partial index only if it can read it.
    return [table.c.person == person, table.c.person != literal_column("''")]
