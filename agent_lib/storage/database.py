"""Connections and transactions, with the database's faults put into plain words."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, StaticPool, Table, create_engine
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.exc import DBAPIError, IntegrityError

from agent_lib.records.errors import StorageError
from agent_lib.storage import migrations

__all__ = ["Connection", "Database", "upsert"]

BUSY_SECONDS = 15.0

_FAULTS = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program and try again",
    sqlite3.SQLITE_FULL: "cannot grow, because its disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "is read-only. Allow writing to it and to its folder",
    sqlite3.SQLITE_CORRUPT: "is corrupt. Restore a backup, or name another file with --db",
    sqlite3.SQLITE_NOTADB: "is corrupt or is not a SQLite file. Name another file with --db",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it is a file in a writable folder",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check that its disk is not full",
}


class Database:
    """A SQLite file, or with the location `memory` a database that ends with the process."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        location = os.fspath(location)
        if "://" in location or not location:
            raise StorageError(
                "The database must be the path of a SQLite file, or 'memory'. "
                "Database URLs are not supported."
            )
        self.path = None if location == "memory" else Path(location).expanduser().resolve()
        self.name = location
        # Threads queue here rather than in SQLite's busy handler, which polls and is not fair.
        self._writing = threading.RLock()
        pool: dict[str, Any] = (
            {"poolclass": QueuePool, "max_overflow": -1} if self.path else {"poolclass": StaticPool}
        )
        self._engine = create_engine(
            "sqlite://",
            creator=self._connect,
            hide_parameters=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
            **pool,
        )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent view. Do not nest transactions."""
        return self._transaction("BEGIN", nullcontext() if self.path else self._writing)

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that excludes every other writer from its start."""
        return self._transaction("BEGIN IMMEDIATE", self._writing)

    def erase(self, *, shrink: bool = False) -> None:
        """Clear deleted rows out of the write-ahead log. `shrink` also frees their disk space."""
        if shrink:
            self._outside_transaction("VACUUM")
        self._outside_transaction("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _prepare(self) -> None:
        if self.path and not self.path.exists():
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            except OSError as error:
                raise StorageError(
                    f"The database {self.name} cannot be created: {error.strerror}."
                ) from None
        with self.read() as connection:
            if migrations.is_current(connection, self.name):
                return
        with self.write() as connection:
            migrations.upgrade(connection, self.name)
        self._outside_transaction("PRAGMA journal_mode=WAL")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=ON")
        return connection

    def _outside_transaction(self, statement: str) -> None:
        with self._transaction(statement, self._writing):
            pass

    @contextmanager
    def _transaction(self, begin: str, lock: AbstractContextManager[Any]) -> Iterator[Connection]:
        try:
            with lock, self._engine.begin() as connection:
                connection.exec_driver_sql(begin).close()
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            fault = _FAULTS.get(code, f"refused a request: {error.orig}")
            raise StorageError(f"The database {self.name} {fault}.") from error


def upsert(table: Table) -> Insert:
    """An INSERT that replaces the other columns of the row with the same primary key."""
    statement = insert(table)
    others = {c.name: statement.excluded[c.name] for c in table.columns if not c.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
