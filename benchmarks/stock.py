"""Databases with many runs, made by copying real threads in SQL and kept for the day."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from unittest import mock

from agent_lib import Hookline
from agent_lib.storage import usage
from agent_lib.storage.database import Database
from benchmarks.agents import question
from benchmarks.results import require
from benchmarks.workspace import CACHE, ROOT

_TURNS = 4
_DAYS = 90
_IDS = ("id", "thread_id", "run_id", "parent_run_id", "head_run_id", "base_run_id")


@dataclass(frozen=True)
class Size:
    runs: int
    pending: int

    def __str__(self) -> str:
        return f"{self.runs:,} runs and {self.pending:,} pending approvals"


def sizes(quick: bool) -> tuple[Size, Size]:
    """The small one has enough pending approvals to fill the first page of the queue."""
    return Size(100, 20), Size(2_000, 200) if quick else Size(100_000, 1_000)


def database(size: Size) -> str:
    """The path of a copy in the working directory, which the caller may change."""
    kept = CACHE / f"{size.runs}-{_edition()}.db"
    if not kept.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        for stale in CACHE.glob(f"{size.runs}-*"):
            stale.unlink()
        made = Path(f"making-{size.runs}.db")
        _make(made, size)
        made.rename(kept)
    return str(shutil.copy(kept, Path(f"{size.runs}.db").resolve()))


def _edition() -> str:
    """Changes with the code that stores runs, and with the day, since pages show recent days."""
    sources = sorted([Path(__file__), *(ROOT / "agent_lib/storage").rglob("*.py")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return f"{date.today()}-{digest.hexdigest()[:12]}"


def _make(path: Path, size: Size) -> None:
    # The originals stay out of the usage totals for now, so that each copy is counted on its day.
    with mock.patch.object(usage, "BATCH", 10**9), Hookline(db=path) as hookline:
        for turn in range(_TURNS):
            hookline.ask("w", question(turn), thread_id="plain")
            paused = hookline.ask("gated", question(f"g{turn}"), thread_id="approved")
            hookline.approvals.approve(paused.approvals[0].id)
        hookline.ask("gated", question("waiting"), thread_id="waiting")
    finished = (size.runs - size.pending) // _TURNS
    half = finished // 2
    threads = {"plain": finished - half, "approved": half, "waiting": size.pending}
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous=OFF")
        db.execute("PRAGMA cache_size=-500000")
        db.create_function("copied", 2, _copied_id, deterministic=True)
        with db:
            for thread_id, count in threads.items():
                _copy_thread(db, thread_id, count)
    _count_usage(path)
    with Hookline(db=path) as hookline:
        found = Size(hookline.usage.report().total.count, hookline.approvals.count())
        require(found == size, f"the copies make {found}, not {size}")
        copy = hookline.threads.turns(str(_copied_id("plain", 1)))[-1].run
        require(hookline.traces.get(copy.run_id).spans, "a copied run has no trace")


def _copied_id(original: str | None, number: int) -> str | None:
    return original and hashlib.blake2b(f"{original}/{number}".encode(), digest_size=8).hexdigest()


def _copy_thread(db: sqlite3.Connection, thread_id: str, count: int) -> None:
    """Copy every row that belongs to the thread, in any table, further and further back in time."""
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        kinds = {column[1]: column[2] for column in db.execute(f"PRAGMA table_info({table})")}
        if table == "threads" or "thread_id" in kinds:
            belongs = f"{'id' if table == 'threads' else 'thread_id'} = :thread"
        elif "run_id" in kinds:
            belongs = "run_id IN (SELECT id FROM runs WHERE thread_id = :thread)"
        else:
            continue
        db.execute(
            f"""WITH RECURSIVE
                copies(n) AS (SELECT :count - 1 UNION ALL SELECT n - 1 FROM copies WHERE n > 1),
                originals AS MATERIALIZED (SELECT * FROM {table} WHERE {belongs})
            INSERT INTO {table} SELECT {", ".join(map(_copied_column, kinds, kinds.values()))}
            FROM copies CROSS JOIN originals""",
            {"thread": thread_id, "count": count, "step": _DAYS * 86400 / count},
        )


def _copied_column(name: str, kind: str) -> str:
    if name in _IDS:
        return f"copied({name}, n)" if kind == "TEXT" else "NULL"
    return f"{name} - n * :step" if name.endswith("_at") else f'"{name}"'


def _count_usage(path: Path) -> None:
    with closing(Database(path)) as db, db.write() as connection:
        usage.settle(connection)
