"""Connections and transactions, with the database's faults put into plain words."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, Table

# SQLite has the same ON CONFLICT clause, and its compiler takes these statements too.
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.exc import DBAPIError, IntegrityError

from agent_lib.records.errors import Disconnected, StorageError
from agent_lib.storage import migrations
from agent_lib.storage.sqlite import Sqlite

if TYPE_CHECKING:
    from agent_lib.storage.postgres import Postgres

__all__ = ["Connection", "Database", "insert", "upsert"]

T = TypeVar("T")


class Database:
    """A SQLite file, a `postgresql://` URL, or `memory` for one that ends with the process."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.backend = _backend_for(os.fspath(location))
        self.name = self.backend.name
        self.path = self.backend.path
        # Threads queue here rather than in SQLite's busy handler, which polls and is not fair.
        self._writing = threading.RLock()
        self._batch = threading.local()
        self.before_reading: list[Callable[[], None]] = []
        """Those who hold writes back store them when called, so that a reader here sees them."""
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent view. Do not nest transactions."""
        for catch_up in list(self.before_reading):
            catch_up()
        lock = self._writing if self.backend.one_connection else nullcontext()
        return self._transaction(self.backend.begin_read, lock)

    def fetch(self, query: Callable[[Connection], T]) -> T:
        """Read, and read again if the connection dropped half way."""
        with suppress(Disconnected), self.read() as connection:
            return query(connection)
        with self.read() as connection:
            return query(connection)

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that excludes every other writer from its start."""
        if joined := getattr(self._batch, "connection", None):
            return nullcontext(joined)
        return self._transaction(self.backend.begin_write, self._writing)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Make one transaction of all that this thread writes inside the block."""
        with self.write() as self._batch.connection:
            try:
                yield
            finally:
                self._batch.connection = None

    def jot(self) -> AbstractContextManager[Connection]:
        """A quick transaction for what a crash may lose. Let it change one row."""
        exclusive = self.backend.begin_jot == self.backend.begin_write
        return self._transaction(
            self.backend.begin_jot, self._writing if exclusive else nullcontext()
        )

    def erase(self, *, shrink: bool = False) -> None:
        """Clear deleted rows out of SQLite's log. `shrink` also frees their disk space."""
        self._outside_transaction([*(self.backend.shrink if shrink else ()), *self.backend.erase])

    def close(self) -> None:
        self.backend.engine.dispose()

    def _prepare(self) -> None:
        with self.read() as connection:
            if migrations.is_current(connection, self.name):
                return
        with self.write() as connection:
            migrations.upgrade(connection, self.name)
        self._outside_transaction(self.backend.after_creation)

    def _outside_transaction(self, statements: Sequence[str]) -> None:
        for statement in statements:
            with self._transaction(statement, self._writing):
                pass

    @contextmanager
    def _transaction(self, begin: str, lock: AbstractContextManager[Any]) -> Iterator[Connection]:
        # Both drivers are in autocommit mode, so that the transaction begins as `begin` says.
        try:
            with lock, self.backend.connect() as connection, connection.begin():
                connection.exec_driver_sql(begin).close()
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self.backend.explain(error.orig) from error


def _backend_for(location: str) -> "Sqlite | Postgres":
    options = {"hide_parameters": True, "json_serializer": partial(json.dumps, ensure_ascii=False)}
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from agent_lib.storage.postgres import Postgres
        except ImportError:
            raise StorageError(
                "Postgres needs Hookline's postgres extra: pip install '.[postgres]' in its clone."
            ) from None
        return Postgres(location, **options)
    if "://" in location or not location:
        raise StorageError(
            "The database must be the path of a SQLite file, 'memory', or a postgresql:// URL."
        )
    return Sqlite(location, **options)


def upsert(table: Table) -> Insert:
    """An INSERT that replaces the other columns of the row with the same primary key."""
    statement = insert(table)
    others = {c.name: statement.excluded[c.name] for c in table.columns if not c.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
