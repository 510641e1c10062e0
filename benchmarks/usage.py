"""What counting usage costs a turn, and how the Usage page scales: python -m benchmarks.usage"""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, closing
from typing import Any
from unittest import mock

from streamlit.testing.v1 import AppTest

from agent_lib import Hookline
from agent_lib.storage import runs, threads, usage
from agent_lib.ui import shell
from agent_lib.ui.links import page_file
from tests.support.stacks import build, layer

TURNS = 320
DAYS = 30


def turn_cost() -> list[Any]:
    """Real turns of 45 hook firings. Gives the spans of one."""
    spent, kept = [], []

    def timed(function: Callable[..., None]) -> Callable[..., None]:
        def call(*args: Any) -> None:
            began = time.thread_time()
            function(*args)
            spent.append(time.thread_time() - began)
            kept[:] = args[2] if len(args) > 2 else kept

        return call

    watched = {name: timed(getattr(usage, name)) for name in ("add_spans", "count_run")}
    with Hookline(db="turns.db") as hookline, mock.patch.multiple(usage, **watched):
        agent = hookline.load(build(middleware=[layer(f"SomeMiddleware{n}") for n in range(5)]))
        for _ in range(TURNS):
            hookline.ask(agent, "Hello")
    query = "SELECT sum(pgsize) FROM dbstat WHERE name LIKE '%usage%'"
    with closing(sqlite3.connect("turns.db")) as connection:
        (size,) = connection.execute(query).fetchone()
    print(f"A turn: {sum(spent) / TURNS * 1e3:.2f} ms of CPU (mean), {size / TURNS:.0f} bytes")
    return kept


def fill(path: str, number: int, spans: list[Any]) -> None:
    """Runs of three agents, spread over the days, with times that vary as real ones do."""
    chance, now = random.Random(0), time.time()
    with Hookline(db=path) as hookline, hookline._services.db.write() as connection:
        threads.add(connection, id="t", title="", agent="a", origin="chat")
        for at in range(number):
            for span in spans:
                span.end = span.start + chance.lognormvariate(0, 1)
                span.details["own"] = chance.lognormvariate(-9, 1)
            runs.add(
                connection,
                id=f"{at:016x}",
                thread_id="t",
                origin="chat",
                agent=chance.choice("abc"),
                code_version="",
                status="completed",
                prompt="",
                transcript=b"",
                started_at=now - (1 - at / number) * (DAYS - 1) * 86_400,
                seconds=chance.lognormvariate(1, 1),
            )
            usage.add_spans(connection, f"{at:016x}", spans)
            usage.count_run(connection, f"{at:016x}")


def cpu_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(9):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times) * 1e3


def page_cost(number: int, spans: list[Any]) -> None:
    path = f"{number}.db"
    fill(path, number, spans)
    shell.start(path)
    page = AppTest.from_file(page_file("usage"), default_timeout=60)
    report, drawn = cpu_ms(shell.hookline().usage.report), cpu_ms(page.run)
    assert page.metric[0].value.replace("\\", "") == f"{number:,}"
    shell.close()
    print(f"{number:,} runs: the report takes {report:.0f} ms of CPU, the page {drawn:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sample = turn_cost()
        for size in map(int, sys.argv[1:] or (100, 100_000)):
            page_cost(size, sample)
