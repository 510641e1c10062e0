"""Times the Chat page on a small and a large database: `python -m benchmarks.chat`."""

import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from agent_lib import Hookline
from tests.support.browser import Dashboard, chromium, open_page, settle

AGENT = """
import time
from itertools import count

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel

ANSWER = "Answer{}: it has **bold** text and `code`. " + "It goes on for a while. " * 8


class Model(GenericFakeChatModel):
    def _stream(self, *args, **kwargs):
        for chunk in super()._stream(*args, **kwargs):
            yield chunk
            if args[0][-1].text == "Go on":
                time.sleep(0.005)


graph = create_agent(Model(messages=map(ANSWER.format, count())))
"""
# Measured in the page, so that Playwright's own round trips are left out.
SEND = """(marker) => new Promise((resolve) => {
    const start = performance.now();
    new MutationObserver((_, observer) => {
        const last = [...document.querySelectorAll('[data-testid=stChatMessage]')].at(-1);
        if (last?.textContent.includes(marker)) {
            observer.disconnect();
            resolve(performance.now() - start);
        }
    }).observe(document.body, {childList: true, subtree: true, characterData: true});
    document.querySelector('[data-testid=stChatInputSubmitButton]').click();
})"""


def cpu_ms(work):
    def once():
        start = time.process_time()
        work()
        return (time.process_time() - start) * 1000

    return statistics.median(once() for _ in range(5))


def copy_thread(path, runs):
    """Fill the lists with copies of the one run, four to a thread, each with 600 characters."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(5000)]
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row

        def insert(table, row):
            db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", [*row.values()])

        thread, run = (
            dict(db.execute(f"SELECT * FROM {t}").fetchone()) for t in ("threads", "runs")
        )
        for number in range(runs):
            if number % 4 == 0:
                thread |= {"id": chance.randbytes(8).hex(), "updated_at": number}
                insert("threads", thread)
            run |= {"id": chance.randbytes(8).hex(), "thread_id": thread["id"]}
            insert("runs", run)
            text = " ".join(chance.choices(words, k=100)) + (" common" if number else " 罕见")
            insert("search_texts", {"run_id": run["id"], "text": text})


def lists():
    for runs in (10, 100_000):
        with Hookline(db=f"{runs}.db") as hookline:
            hookline.ask(hookline.load("agent.py:graph"), "Hello")
            copy_thread(f"{runs}.db", runs)
            for name, search in (("list", ""), ("common word", "common"), ("rare word", "罕见")):
                took = cpu_ms(partial(hookline.threads.recent, search=search, limit=21))
                print(f"{runs:>7,} runs, {name}: {took:.1f} ms of CPU")


def first_token(folder):
    with Hookline(db="chat.db") as hookline:
        agent = hookline.load("agent.py:graph")
        for messages in (2, 1000):
            for number in range(messages // 2):
                hookline.ask(agent, f"Question {number}", thread_id=str(messages))
    server = Dashboard("--db", "chat.db", "--agent", "agent.py:graph", cwd=folder)
    with server, chromium() as browser:
        sent = 0
        for messages in (2, 1000):
            page, times = open_page(browser, f"{server.url}/?thread={messages}"), []
            for _ in range(9):
                page.get_by_placeholder("Send a message").fill("Go on")
                times.append(page.evaluate(SEND, f"Answer{sent}:"))
                sent += 1
                page.get_by_role("button", name="Regenerate", disabled=False).last.wait_for()
                settle(page)
            page.close()
            took = statistics.median(times)
            print(f"{messages:>5,} earlier messages: first token after {took:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("agent.py").write_text(AGENT)
        lists()
        first_token(folder)
