"""How busy the advisory lock is that every write to Postgres takes, as the server sees it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

import psycopg

from agent_lib.storage.postgres import _WRITE_LOCK
from tests.support.postgres import Postgres

_HOLDERS = f"""
    SELECT count(*) FILTER (WHERE granted), count(*) FILTER (WHERE NOT granted) FROM pg_locks
    WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = {_WRITE_LOCK}
"""
_TAKEN = """
    SELECT sum(calls), sum(total_exec_time) / 1000 FROM pg_stat_statements
    WHERE query LIKE '%SELECT pg_advisory_xact_lock(%'
"""
_SESSIONS = "SELECT sum(sessions) FROM pg_stat_database WHERE datname <> 'postgres'"


@dataclass
class LockUse:
    held: float = 0.0
    """The share of samples in which someone had it."""
    waiting: float = 0.0
    """How many connections waited for it, on average."""
    writes: int = 0
    seconds_waited: float = 0.0
    connections_opened: int = 0


def count_statements(postgres: Postgres) -> None:
    postgres.execute("ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'")
    postgres.control("restart")
    postgres.execute("CREATE EXTENSION pg_stat_statements")


@contextmanager
def watched(postgres: Postgres) -> Iterator[LockUse]:
    """Filled in when the block ends."""
    use, done = LockUse(), threading.Event()
    samples: list[tuple[int, int]] = []

    def sample() -> None:
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            while not done.is_set():
                samples.extend(connection.execute(_HOLDERS))
                time.sleep(0.02)

    postgres.execute("SELECT pg_stat_statements_reset()")
    sessions = postgres.execute(_SESSIONS)[0][0]
    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield use
    finally:
        done.set()
        sampler.join()
    use.held, use.waiting = map(fmean, zip(*samples, strict=True))
    writes, use.seconds_waited = postgres.execute(_TAKEN)[0]
    use.writes = int(writes)
    use.connections_opened = int(postgres.execute(_SESSIONS)[0][0] - sessions)
