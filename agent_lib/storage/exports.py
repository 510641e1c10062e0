"""Choosing runs to export, and remembering how much of each a collector has been sent."""

from sqlalchemy import select

from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.tables.runs import runs
from agent_lib.storage.tables.usage import export_marks


def newest_runs(connection: Connection, limit: int | None = None, **equal: str) -> list[str]:
    """The ids of the runs whose columns have these values."""
    query = select(runs.c.id).filter_by(**equal).order_by(runs.c.started_at.desc()).limit(limit)
    return list(connection.scalars(query))


def mark_of(connection: Connection, run_id: str, collector: str) -> int | None:
    """The last span that was sent. None if nothing of the run was."""
    query = select(export_marks.c.last_span).filter_by(run_id=run_id, collector=collector)
    mark: int | None = connection.scalar(query)
    return mark


def move_mark(connection: Connection, run_id: str, collector: str, last_span: int) -> None:
    """Marks only move forward. A run that has been deleted meanwhile gets none."""
    if newest_runs(connection, id=run_id):
        last_span = max(last_span, mark_of(connection, run_id, collector) or 0)
        row = {"run_id": run_id, "collector": collector, "last_span": last_span}
        connection.execute(upsert(export_marks), row)
