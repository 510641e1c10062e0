"""What is particular to SQLite."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, StaticPool, create_engine

from agent_lib.records.errors import StorageError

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


class Sqlite:
    begin_read = "BEGIN"
    begin_write = begin_jot = "BEGIN IMMEDIATE"
    after_creation = ("PRAGMA journal_mode=WAL",)
    erase = ("PRAGMA wal_checkpoint(TRUNCATE)",)
    shrink = ("VACUUM",)

    def __init__(self, location: str, **options: Any) -> None:
        self.name = location
        self.path = None if location == "memory" else Path(location).expanduser().resolve()
        self.one_connection = self.path is None
        self._held: dict[str, Any] = {}
        if self.path is None:
            options["poolclass"] = StaticPool
        else:
            options |= {"poolclass": QueuePool, "max_overflow": -1}
            self._create(self.path)
        self.engine = create_engine("sqlite://", creator=self._open, **options)

    def connect(self) -> Connection:
        return self.engine.connect()

    def explain(self, error: BaseException | None) -> StorageError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        fault = _FAULTS.get(code, f"refused a request: {error}")
        return StorageError(f"The database {self.name} {fault}.")

    def hold(self, owner_id: str) -> None:
        """Take a file lock, which the system gives up when this process ends."""
        if (path := self._lock_path(owner_id)) is None:
            return
        try:
            path.parent.mkdir(exist_ok=True)
            lock = _lock(path)
            lock.acquire()
        except OSError as error:
            raise StorageError(
                f"The folder of the database {self.name} cannot be written: {error.strerror}."
            ) from None
        self._held[owner_id] = lock

    def is_held(self, owner_id: str) -> bool:
        path = self._lock_path(owner_id)
        if path is None or not path.exists():
            return False
        try:
            with _lock(path).acquire(blocking=False):
                pass
        except OSError:  # Held, or not ours to open.
            return True
        path.unlink(missing_ok=True)
        return False

    def release(self, owner_id: str) -> None:
        if lock := self._held.pop(owner_id, None):
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()

    def _lock_path(self, owner_id: str) -> Path | None:
        return self.path and self.path.with_name(f"{self.path.name}-owners") / Path(owner_id).name

    def _create(self, path: Path) -> None:
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
        except OSError as error:
            raise StorageError(
                f"The database {self.name} cannot be created: {error.strerror}."
            ) from None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=ON")
        return connection


def _lock(path: Path) -> Any:
    from filelock import FileLock  # Slow to import, and most commands meet no running run.

    return FileLock(path, thread_local=False)
