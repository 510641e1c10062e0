"""What is particular to Postgres."""

import threading
import time
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import OperationalError

from agent_lib.records.errors import Disconnected, StorageError

RECONNECT_SECONDS = 30.0
"""How long a database that has answered before is waited for, as during a restart."""
SILENCE_SECONDS = 4.0
"""How long an owner that has lost its connection has to come back before it counts as dead."""

_WRITE_LOCK = 0x486F6F6B6C696E65
_FAULTS = {
    "55P03": "is locked by another program. Try again",
    "53100": "cannot grow, because its disk is full. Free some space and try again",
    "25006": "is read-only. Connect to the primary",
    "42501": "does not allow this user to do that. Grant it the rights to the schema",
    "XX001": "is corrupt. Restore a backup",
}
# A client that froze or vanished must not keep its locks.
_SESSION = (
    "SET lock_timeout = '30s'; SET idle_in_transaction_session_timeout = '25s'; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
)
_BEAT = """
    INSERT INTO owners VALUES (%s, extract(epoch FROM now()))
    ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at
"""
_IS_HELD = """
    SELECT NOT pg_try_advisory_xact_lock_shared(hashtextextended(%(id)s, 0))
        OR extract(epoch FROM now()) - %(silence)s < greatest(
            extract(epoch FROM pg_postmaster_start_time()) + %(silence)s,
            (SELECT seen_at FROM owners WHERE id = %(id)s))
"""


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Any:
        # Postgres cannot hold NUL in text. Messages are stored as bytes and keep theirs.
        return super().dump(obj.replace("\0", "\ufffd"))


class Postgres:
    """Writers take turns, as on SQLite, so that both give the same guarantees."""

    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = f"BEGIN; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
    begin_jot = "BEGIN; SET LOCAL synchronous_commit = off"
    after_creation: tuple[str, ...] = ()
    erase: tuple[str, ...] = ()
    shrink = ("VACUUM",)
    one_connection = False
    path = None

    def __init__(self, url: str, **options: Any) -> None:
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            # The library's own message would repeat the password.
            raise StorageError(
                "The database URL is malformed. Write postgresql://user:password@host:port/name, "
                "with special characters in the password percent-encoded."
            ) from None
        self.url = url
        self.name = f"{parts.get('dbname', '')} at {parts.get('host', 'the local socket')}".strip()
        self._patience = 0.0
        self._released = threading.Event()
        self._keeper: threading.Thread | None = None
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._open,
            isolation_level="AUTOCOMMIT",
            pool_size=12,
            max_overflow=0,
            pool_timeout=2 * RECONNECT_SECONDS,
            pool_pre_ping=True,
            **options,
        )

    def connect(self) -> Connection:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection = self.engine.connect()
            except OperationalError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.2)
            else:
                self._patience = RECONNECT_SECONDS
                return connection

    def explain(self, error: BaseException | None) -> StorageError:
        state = getattr(error, "sqlstate", None) or "08"
        reason = str(error).partition("\n")[0].rstrip(".")
        if state.startswith(("08", "57P", "25P03")) and isinstance(
            error, psycopg.OperationalError | psycopg.InternalError
        ):
            return Disconnected(f"The database {self.name} cannot be reached: {reason}.")
        fault = _FAULTS.get(state, f"refused a request: {reason}")
        return StorageError(f"The database {self.name} {fault}.")

    def hold(self, owner_id: str) -> None:
        """Take an advisory lock, and take it again whenever its connection drops."""
        try:
            connection = self._locked(owner_id)
        except psycopg.Error as error:
            raise self.explain(error) from None
        self._keeper = threading.Thread(target=self._keep, args=(owner_id, connection), daemon=True)
        self._keeper.start()

    def is_held(self, owner_id: str) -> bool:
        try:
            with self.connect() as connection:
                values = {"id": owner_id, "silence": SILENCE_SECONDS}
                return bool(connection.exec_driver_sql(_IS_HELD, values).scalar())
        except OperationalError as error:
            raise self.explain(error.orig) from None

    def release(self, owner_id: str) -> None:
        self._released.set()
        if self._keeper:
            self._keeper.join()

    def _keep(self, owner_id: str, connection: psycopg.Connection[Any]) -> None:
        while not self._released.wait(SILENCE_SECONDS / 8):
            with suppress(psycopg.Error):
                if connection.closed:
                    connection = self._locked(owner_id)
                connection.execute(_BEAT, [owner_id])
        with suppress(psycopg.Error), connection:
            stale = "seen_at < extract(epoch FROM now()) - 86400"
            connection.execute(f"DELETE FROM owners WHERE id = %s OR {stale}", [owner_id])

    def _locked(self, owner_id: str) -> psycopg.Connection[Any]:
        connection = self._open()
        try:
            connection.execute("SET synchronous_commit = off")
            connection.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [owner_id])
            connection.execute(_BEAT, [owner_id])
        except BaseException:
            connection.close()
            raise
        return connection

    def _open(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self.url, autocommit=True, connect_timeout=10)
        connection.adapters.register_dumper(str, _TextDumper)
        connection.execute(_SESSION)
        return connection
