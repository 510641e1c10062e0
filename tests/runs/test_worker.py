import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_lib import Hookline
from agent_lib.records.errors import InvalidInput
from agent_lib.records.events import Activity, Token
from tests.support.gated import Gated
from tests.support.provider import Reply
from tests.support.stacks import stored_bytes
from tests.support.team import Conversation, Workers, eventually

# A stuck thread would hold the test in its thread pool, which a signal cannot end.
pytestmark = pytest.mark.timeout(180, method="thread")

AGENT = """
import time

def during(name, to):
    while to == "slow" and not (HERE / "release").exists():
        time.sleep(0.02)

graph = create_agent(model, tools, middleware=[PIIMiddleware("email", strategy="mask"), gate])
"""


@pytest.fixture
def db(postgres, monkeypatch):
    monkeypatch.setenv("HOOKLINE_WORKERS", "true")
    return postgres.new_database()


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider, ending=AGENT)


@pytest.fixture
def workers(db, gated):
    with Workers(db, gated.target) as started:
        yield started


def test_a_worker_does_the_runs_and_any_dashboard_follows(
    hookline, db, postgres, gated, workers, provider
):
    agent = hookline.load(gated.target)
    dropped = hookline.runs.start(agent, "Tell lena.ortiz@example.org")
    assert hookline.runs.workers() == 0
    assert hookline.runs.stop(dropped.run_id).status == "stopped"
    assert b"lena.ortiz@example.org" not in stored_bytes(db)

    waiting = hookline.runs.start(agent, "Tell lena.ortiz@example.org")
    worker = workers.start()
    assert hookline.runs.wait(waiting.run_id).answer == "Done: Tell lena.ortiz@****.org"
    assert (hookline.runs.workers(), len(provider.requests)) == (1, 1)
    assert b"lena.ortiz@example.org" not in stored_bytes(db)

    with Hookline(db=db) as other:
        other.load(gated.target)
        provider.reply(Reply("Once upon a time", gate=threading.Event(), gate_after=2))
        story, text = hookline.runs.start(agent, "A story", thread_id="t"), ""
        for event in other.runs.follow(story.run_id):
            text += event.text if isinstance(event, Token) else ""
            if text == "Once upon ":
                break
        assert other.runs.stop(story.run_id).answer == "Once upon "

        paused = hookline.ask(agent, "send a", thread_id="t")
        assert other.approvals.approve(paused.approvals[0].id).answer == "Done: sent to a"

        slow = hookline.runs.start(agent, "note slow", thread_id="t")
        assert Activity("note", {"to": "slow"}) in other.runs.follow(slow.run_id)
    # A job whose end was not stored stays in progress under this live worker, with the lock.
    postgres.execute(
        "INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args, status, worker_id) "
        f"""SELECT 'default', 'hookline.run', 'held', '{{"run_id": "{waiting.run_id}"}}', """
        "'doing', id FROM procrastinate_workers",
        db,
    )
    assert hookline.ask(agent, "Hello", thread_id="held").answer == "Done: Hello"

    worker.terminate()
    eventually(lambda: hookline.runs.workers() == 0)
    Path("release").touch()
    assert hookline.runs.wait(slow.run_id).answer == "Done: noted slow"
    assert worker.wait(60) == 0
    assert (gated.ran, provider.refusals) == (["send a", "note slow"], [])
    assert "Traceback" not in workers.output


def test_fifty_conversations_outlive_a_killed_worker_and_a_restart(db, gated, workers, postgres):
    people = [Conversation(f"c{number}") for number in range(50)]
    with Hookline(db=db) as one, Hookline(db=db) as two, ThreadPoolExecutor(50) as pool:
        name = [dashboard.load(gated.target).name for dashboard in (one, two)][0]  # noqa: RUF015
        doomed = workers.start()
        eventually(lambda: one.runs.workers() == 1)
        slow = one.runs.start(name, "note slow", thread_id="slow")
        eventually(lambda: gated.ran)
        workers.start()
        eventually(lambda: one.runs.workers() == 2)
        held = [
            pool.submit(person.hold, *((one, two) if at % 2 else (two, one)), name, turns=3)
            for at, person in enumerate(people)
        ]
        eventually(lambda: len(gated.ran) > 20)
        doomed.kill()
        eventually(lambda: len(gated.ran) > 50)
        postgres.control("restart")
        for conversation in held:
            conversation.result()

        assert one.runs.wait(slow.run_id).failure == "crashed"
        assert one.threads.messages("slow")[-1].stand_in == "unknown"
        for thread_id in ["slow", *(person.name for person in people)]:
            assert two.ask(name, "Hello", thread_id=thread_id).answer == "Done: Hello"
        for person in people:
            messages = one.threads.messages(person.name)
            asked = [message.text for message in messages if message.role == "user"]
            assert asked == [*person.acknowledged, "Hello"]
        assert one.approvals.count() == 0
    assert set(Counter(gated.ran).values()) == {1}
    assert len(gated.ran) >= 151 - sum(person.interruptions for person in people)


def test_workers_need_postgres_and_the_setting(monkeypatch):
    with Hookline(db="memory") as hookline, pytest.raises(InvalidInput, match="workers = true"):
        hookline.work()
    monkeypatch.setenv("HOOKLINE_WORKERS", "true")
    with Hookline(db="memory") as hookline, pytest.raises(InvalidInput, match="need Postgres"):
        hookline.ask("assistant", "Hi")
