"""A database that cannot be used gets a clear message and is left as it was."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langchain.agents.middleware import ToolRetryMiddleware, after_model
from langchain_core.tools import tool
from sqlalchemy import event

from agent_lib import Hookline
from agent_lib.records.errors import StorageError
from agent_lib.storage import sqlite
from tests.support.stacks import build, said

DB = Path("kept.db")


@pytest.fixture
def kept():
    with Hookline(db=DB) as hookline:
        hookline.ask(hookline.load(build()), "Add", thread_id="t")


def execute(statement):
    with closing(sqlite3.connect(DB, isolation_level=None)) as connection:
        connection.execute(statement)


def with_pragma(hookline, pragma):
    """Limits that a disk would set, which tests running as root cannot get from permissions."""
    engine = hookline._services.db.backend.engine
    engine.dispose()
    event.listen(engine, "connect", lambda connection, record: connection.execute(pragma))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: execute("UPDATE hookline_version SET version_num = '9999'"), "newer Hookline"),
        (lambda: execute("DROP TABLE hookline_version"), "belongs to another program"),
        (lambda: DB.write_text("name,total\n" * 200), "not a SQLite file"),
        (lambda: DB.write_bytes(DB.read_bytes()[:5000]), "corrupt"),
    ],
)
def test_a_file_that_cannot_be_opened(kept, damage, words):
    damage()
    before = DB.read_bytes()
    with pytest.raises(StorageError, match=words):
        Hookline(db=DB)
    assert DB.read_bytes() == before


def test_a_path_that_cannot_hold_a_database(kept):
    with pytest.raises(StorageError, match="cannot be opened"):
        Hookline(db=".")
    with pytest.raises(StorageError, match="cannot be created"):
        Hookline(db=DB / "inside.db")


@pytest.mark.parametrize(
    ("pragma", "words"),
    [("PRAGMA query_only=ON", "read-only"), ("PRAGMA max_page_count=1", "disk is full")],
)
def test_one_that_cannot_be_written_can_still_be_read(kept, pragma, words):
    with Hookline(db=DB) as hookline:
        with_pragma(hookline, pragma)
        with pytest.raises(StorageError, match=words):
            hookline.ask(hookline.load(build()), "word " * 100_000, thread_id="t")
        assert len(hookline.threads.messages("t")) == 4


def test_a_lock_is_reported_and_a_run_that_it_held_up_is_not_lost(kept, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    other = sqlite3.connect(DB, isolation_level=None, check_same_thread=False)

    @tool
    def add(a: int, b: int) -> int:
        """Add."""
        other.execute("BEGIN IMMEDIATE")
        return a + b

    with closing(other), Hookline(db=DB) as hookline:
        agent = hookline.load(build(tools=[add]))
        run = hookline.runs.start(agent, "Add")
        with pytest.raises(StorageError, match="locked by another program"):
            hookline.runs.wait(run.run_id)
        with pytest.raises(StorageError, match="locked by another program"):
            hookline.ask(agent, "Hello")
        other.execute("ROLLBACK")
        with Hookline(db=DB) as watcher:
            assert watcher.runs.wait(run.run_id).answer == "It is 3."
        assert len(said(hookline, run)) == 4


def test_a_tool_whose_start_cannot_be_stored_does_not_run(kept, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    other, ran = sqlite3.connect(DB, isolation_level=None, check_same_thread=False), []

    @after_model
    def lock(state, runtime):
        if state["messages"][-1].tool_calls:
            other.execute("BEGIN IMMEDIATE")

    @tool
    def add(a: int, b: int) -> int:
        """Add."""
        ran.append(a)
        return a + b

    with closing(other), Hookline(db=DB) as hookline, Hookline(db=DB) as watcher:
        agent = hookline.load(build(middleware=[lock, ToolRetryMiddleware()], tools=[add]))
        run = hookline.runs.start(agent, "Add")
        with pytest.raises(StorageError):
            hookline.runs.wait(run.run_id)
        other.execute("ROLLBACK")
        assert watcher.runs.wait(run.run_id).error.endswith("add was not run.")
        assert ran == []
        assert hookline.runs.wait(hookline.runs.resume(run.run_id).run_id).answer == "It is 3."
        assert ran == [1]
