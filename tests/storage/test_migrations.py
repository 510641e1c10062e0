import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware

from agent_lib import Hookline
from agent_lib.storage.database import Database
from agent_lib.storage.migrations import REVISIONS, VERSION_TABLE
from agent_lib.storage.tables import metadata
from tests.support.stacks import Adder, build


@pytest.mark.both_databases
def test_the_migrations_make_the_tables_that_the_code_uses(db):
    with closing(Database(db)) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def adder(model=None):
    """Each dump has this agent's thread `t`: one approved turn, then one that waits."""
    stack = [PIIMiddleware("email"), HumanInTheLoopMiddleware({"add": True})]
    return build(model, stack, name="adder")


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_database_of_each_released_format_opens_whole(revision):
    dump = Path(__file__).with_name("formats") / f"{revision}.sql"
    with closing(sqlite3.connect("old.db")) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    model = Adder()
    with Hookline(db="old.db") as hookline:
        first, second = hookline.threads.turns("t")
        assert [m.text for m in first.messages] == ["求和 [REDACTED_EMAIL]", "", "3", "It is 3."]
        spans = hookline.traces.get(first.run.run_id).spans
        assert spans[0].changes[-1].summary == "rewrote 1 message"
        assert [span.tool.args for span in spans if span.tool] == [{"a": 1, "b": 2}]
        assert [each.verdict.outcome for each in hookline.approvals.history()] == ["ran"]
        assert [each.id for each in hookline.threads.recent(search="求和")] == ["t"]
        hookline.load(adder(model))
        assert hookline.approvals.approve(second.run.approvals[0].id).answer == "It is 3."
    assert len(model.requests[0][0]) == 7
