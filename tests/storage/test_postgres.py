import subprocess
import threading

import pytest

from agent_lib import Hookline
from agent_lib.records.errors import StorageError
from agent_lib.storage import postgres as backend
from tests.support.dashboard import HOOKLINE, free_port
from tests.support.provider import Reply
from tests.support.stacks import build


@pytest.fixture
def db(postgres):
    return postgres.new_database()


def test_processes_that_start_together_migrate_once(db, postgres):
    command = [HOOKLINE, "threads", "list", "--json", "--db", db]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[0] for process in started] == [b"[]\n"] * 4
    assert len(postgres.execute("SELECT * FROM hookline_version", db)) == 1


def test_a_run_outlives_a_restart_and_nobody_recovers_it(hookline, db, postgres, provider):
    gate = threading.Event()
    provider.reply(Reply("Still here", gate=gate))
    run = hookline.runs.start(hookline.load(build(provider.model())), "Hi")
    provider.holding.wait()
    postgres.control("restart")
    with Hookline(db=db) as other:
        assert other.runs.get(run.run_id).status == "running"
    gate.set()
    assert hookline.runs.wait(run.run_id).answer == "Still here"


def test_text_with_nul_is_stored(hookline, provider):
    run = hookline.ask(hookline.load(build(provider.model())), "a\0b")
    assert (run.answer, run.prompt) == ("a\0b", "a\ufffdb")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://app:tiger-lily-9@127.0.0.1:{port}/main", "main at 127.0.0.1 cannot be"),
        ("postgresql://app:tiger-lily-9%zz@127.0.0.1/main", "malformed"),
        ("mysql://app:tiger-lily-9@127.0.0.1/main", "postgresql:// URL"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, words):
    with pytest.raises(StorageError, match=words) as refusal:
        Hookline(db=url.format(port=free_port()))
    assert "tiger-lily" not in str(refusal.value)


def test_a_newer_or_read_only_database(db, postgres, monkeypatch):
    Hookline(db=db).close()
    monkeypatch.setattr(backend, "_SESSION", "SET default_transaction_read_only = on")
    with Hookline(db=db) as hookline, pytest.raises(StorageError, match="read-only"):
        hookline.ask(hookline.load(build()), "Add")
    postgres.execute("UPDATE hookline_version SET version_num = '9999'", db)
    with pytest.raises(StorageError, match="newer Hookline"):
        Hookline(db=db)
