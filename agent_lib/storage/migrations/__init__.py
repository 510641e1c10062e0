"""Bringing a database to the current schema. Alembic is imported only when there is work to do."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from agent_lib.records.errors import StorageError

VERSION_TABLE = "hookline_version"
# Alembic keeps its context in module globals.
_alembic = threading.Lock()
_HERE = Path(__file__).parent
REVISIONS = sorted(path.name.partition("_")[0] for path in _HERE.glob("versions/[0-9]*.py"))


def is_current(connection: Connection, name: str) -> bool:
    tables = inspect(connection).get_table_names()
    if VERSION_TABLE not in tables:
        if tables:
            raise StorageError(
                f"The database {name} belongs to another program: it has a table "
                f"{tables[0]!r} and none of Hookline's. Name another file with --db."
            )
        return False
    revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision not in REVISIONS:
        raise StorageError(
            f"The database {name} was written by a newer Hookline (format {revision}; this one "
            f"reads up to {REVISIONS[-1]}). Upgrade Hookline, or name another file with --db."
        )
    return bool(revision == REVISIONS[-1])


def upgrade(connection: Connection, name: str) -> None:
    """Migrate inside the caller's write transaction, so that one of several starters does it."""
    if is_current(connection, name):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    with _alembic:
        command.upgrade(config, "head")
