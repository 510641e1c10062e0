"""Times the Timeline page on small and large inputs: `python -m benchmarks.timeline`."""

import random
import sqlite3
import statistics
import tempfile
from contextlib import chdir, closing
from datetime import date

from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from agent_lib import Hookline
from agent_lib.api.traces import RunFilter
from benchmarks.chat import cpu_ms
from tests.support.browser import Dashboard, chromium, open_page
from tests.support.stacks import Adder, build, layer

# Measured in the page, so that Playwright's own round trips are left out.
CLICK = """([target, awaited]) => new Promise((resolve) => {
    const start = performance.now();
    const look = () => document.querySelector(awaited)
        ? resolve(performance.now() - start) : requestAnimationFrame(look);
    const [selector, text] = target;
    [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text)).click();
    look();
})"""
CHART = ".js-plotly-plot .trace"


class Looper(Adder):
    """Asks for `add` as many times as the question says."""

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        asked = next(at for at in range(1, len(messages) + 1) if messages[-at].type == "human")
        call = {"name": "add", "args": {"a": asked, "b": 2}, "id": f"call-{len(messages)}"}
        done = asked // 2 >= int(messages[-asked].text.split()[0])
        reply = AIMessage("Done. " * 30) if done else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@wrap_model_call
def last_twenty(request, handler):
    return handler(request.override(messages=request.messages[-20:]))


def copy_run(path, run_id, copies):
    """Older copies of one run, each with 600 characters of text to search."""
    chance = random.Random(0)
    words = [f"word{number}" for number in range(5000)]
    with closing(sqlite3.connect(path)) as db, db:
        for table, key in (("runs", "id"), ("usage_entries", "run_id")):
            found = db.execute(f"SELECT * FROM {table} WHERE {key} = ?", [run_id])
            row = dict(
                zip([column[0] for column in found.description], found.fetchone(), strict=True)
            )
            rows = [row | {"id": None, key: f"copy-{n}"} for n in range(copies)]
            for n, each in enumerate(rows):
                if table == "runs":
                    each.update(started_at=row["started_at"] - 60 * (n + 1), agent=f"agent{n % 9}")
                else:
                    each.update(counted=True)
            marks = ", ".join("?" * len(row))
            db.executemany(f"INSERT INTO {table} VALUES ({marks})", [[*r.values()] for r in rows])
        texts = ((f"copy-{n}", " ".join(chance.choices(words, k=70))) for n in range(copies))
        db.executemany("INSERT INTO search_texts VALUES (?, ?)", texts)


def click_ms(page, url, ready, target, awaited):
    def once():
        page.goto(url)
        page.wait_for_selector(ready)
        page.wait_for_selector('[data-test-script-state="notRunning"]')
        return page.evaluate(CLICK, [target, awaited])

    return statistics.median([once() for _ in range(6)][1:])


def time_lists(browser):
    for count in (100, 100_000):
        path = f"{count}.db"
        with Hookline(db=path) as hookline:
            run = hookline.ask(hookline.load(build(Looper(), [layer("One")])), "1 sum")
            copy_run(path, run.run_id, count - 1)
            filters = {
                "none": RunFilter(),
                "agent and status": RunFilter(agent="agent3", status="completed"),
                "dates": RunFilter(since=date(2000, 1, 1), until=date.today()),
                "tool": RunFilter(tool="add"),
                "unknown tool": RunFilter(tool="none"),
                "common word": RunFilter(text="word1"),
                "absent word": RunFilter(text="absent"),
            }
            for name, wanted in filters.items():
                took = cpu_ms(lambda wanted=wanted: hookline.traces.find(wanted))
                print(f"{count:,} runs, filter {name}: {took:.1f} ms of CPU")
        with Dashboard("--db", path, cwd=".") as dashboard, open_page(browser) as page:
            url, last = f"{dashboard.url}/timeline", ".st-key-timeline-run-copy-18 a"
            took = click_ms(page, url, CHART, ["a", "Find a run"], last)
            print(f"{count:,} runs, click to the list: {took:.0f} ms")
            took = click_ms(page, f"{url}?page=1", last, ["a", "1 sum"], CHART)
            print(f"{count:,} runs, click to a waterfall: {took:.0f} ms")


def time_runs(browser):
    with Hookline(db="runs.db") as hookline:
        agent = hookline.load(build(Looper(), [layer(f"Layer{n}") for n in range(10)], name="deep"))
        runs = [hookline.ask(agent, f"{rounds} rounds") for rounds in (1, 119)]
        sizes = [len(hookline.traces.get(run.run_id).spans) for run in runs]
        agent = hookline.load(build(Adder(), [last_twenty, layer("One")], name="long"))
        for turns in (5, 250):
            for _ in range(turns):
                last = hookline.ask(agent, "A question. " * 20, thread_id=f"thread-{turns}")
            runs.append(last)
            took = cpu_ms(lambda last=last: hookline.traces.context_growth(last.run_id))
            print(f"{turns * 4:,} messages, context sizes: {took:.0f} ms of CPU")
    with Dashboard("--db", "runs.db", cwd=".") as dashboard, open_page(browser) as page:
        url = f"{dashboard.url}/timeline"
        for run, size in zip(runs, sizes, strict=False):
            row = f".st-key-timeline-run-{run.run_id} a"
            took = click_ms(page, f"{url}?thread={run.thread_id}", row, [row, ""], CHART)
            print(f"{size:,} spans, click to the waterfall: {took:.0f} ms")
            target, opened = ["button", "answered"], ".st-key-timeline-inspector .hl-facts"
            took = click_ms(page, f"{url}?run={run.run_id}", CHART, target, opened)
            print(f"{size:,} spans, click to a span: {took:.0f} ms")
        for run, size in zip(runs[2:], (20, 1000), strict=True):
            target = ['[role="tab"]', "Context"]
            took = click_ms(page, f"{url}?run={run.run_id}", CHART, target, ".legend .traces")
            print(f"{size:,} messages, click to the context chart: {took:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), chromium() as launched:
        time_lists(launched)
        time_runs(launched)
