"""Two dashboards and a worker on one Postgres."""

import signal
import threading

from playwright.sync_api import expect

from agent_lib import Hookline
from tests.support.chat import Chat
from tests.support.dashboard import Dashboard
from tests.support.gated import Gated, steered
from tests.support.provider import Reply
from tests.support.team import Workers, eventually

SLOW_TOOL = """
import time


def during(name, to):
    while not (HERE / "release").exists():
        time.sleep(0.02)


graph = create_agent(model, tools, middleware=[gate])
"""
TOKEN = "a" * 32


def test_a_turn_crosses_processes(postgres, provider, tmp_path, new_page):
    url, gated = postgres.new_database(), Gated(tmp_path, provider, ending=SLOW_TOOL)
    words = Reply(
        ["Half ", "way ", "and ", "on ", "to the end"], gate=threading.Event(), gate_after=4
    )
    provider.respond(lambda request: words if request.text == "Talk" else steered(request))
    env = {"HOOKLINE_WORKERS": "true", "HOOKLINE_SIGN_IN__TOKENS": f"ann:member:{TOKEN}"}
    first, second = (
        Dashboard("--db", url, "--agent", gated.target, cwd=tmp_path, env=env) for _ in range(2)
    )
    with first, second, Workers(url, gated.target, tmp_path) as workers, Hookline(url) as hookline:
        here, there = Chat(new_page()), Chat(new_page())
        here.page.goto(first.url)
        here.page.get_by_label("Access token").fill(TOKEN)
        here.page.get_by_role("button", name="Sign in").click()
        here.send("Talk")
        expect(here.page.get_by_text("No worker is running")).to_be_visible()

        worker = workers.start()
        there.page.context.add_cookies(here.page.context.cookies())
        there.page.goto(f"{second.url}/?thread={here.thread_id}")
        expect(there.answers).to_contain_text("Half way", timeout=90_000)
        expect(here.answers).to_contain_text("Half way")
        there.button("Stop").last.click()
        expect(here.page.get_by_text("Stopped")).to_be_visible()
        words.gate.set()

        here.send("note a")
        eventually(lambda: gated.ran)
        worker.send_signal(signal.SIGTERM)
        eventually(lambda: not postgres.execute("SELECT 1 FROM procrastinate_workers", url))
        assert worker.poll() is None
        (tmp_path / "release").touch()
        assert worker.wait(60) == 0
        there.finished("Done: noted a")
        assert gated.ran == ["note a"]
        assert [turn.run.status for turn in hookline.threads.turns(here.thread_id)] == [
            "stopped",
            "completed",
        ]

        here.page.goto(f"{first.url}/account")
        here.page.get_by_role("button", name="Sign out").click()
        expect(there.page).to_have_title("Sign in · Hookline")

        assert second.get("/healthz")[::2] == (200, b"ok")
        postgres.control("stop")
        try:
            assert second.get("/healthz")[::2] == (503, b"unavailable")
        finally:
            postgres.control("start")
        eventually(lambda: second.get("/healthz")[0] == 200)
