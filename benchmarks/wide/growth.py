"""One case at its size and ten times that, through Python, the command line and the pages."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from benchmarks import browser, costs, servers
from benchmarks.browser import Sign
from benchmarks.remote import Remote
from benchmarks.results import Result
from benchmarks.wide.cases import CASES
from benchmarks.wide.steps import Steps
from tests.support.browser import chromium
from tests.support.postgres import Postgres


def measure(name: str, quick: bool) -> Iterator[Result]:
    case = CASES[name]
    small = max(case.size // 10, 2) if quick else case.size
    steps = Steps(case.title, small)
    with ExitStack() as stack:
        db = "wide.db"
        if case.postgres:
            db = stack.enter_context(closing(Postgres(durable=True))).new_database()
        user = stack.enter_context(Remote("user", db))
        turns = {}
        for size in (small, 10 * small):
            thread_id = f"thread-{size}"
            user.call("prepare", name, thread_id, size)
            run_id, _ = turns[thread_id] = steps.python("turn", user, "turn")
            steps.python("trace", user, "trace", run_id)
            steps.python("export", user, "export", run_id, thread_id)
            steps.command("trace", "trace", run_id, "--db", db)
            steps.command("threads show", "threads", "show", thread_id, "--db", db)
        _open_pages(steps, db, turns)
        for thread_id in turns:
            steps.python("delete", user, "delete", thread_id)
    yield from steps.results()


def _open_pages(steps: Steps, db: str, turns: dict[str, tuple[str, str]]) -> None:
    with servers.hookline("--db", db) as server, chromium() as launched:
        page = browser.tab(launched)
        visits = [
            visit
            for thread_id, (run_id, answer) in turns.items()
            for visit in (
                ("Chat", f"/?thread={thread_id}", Sign('[data-testid="stChatMessage"]', answer)),
                ("Timeline", f"/timeline?run={run_id}", Sign(browser.CHART)),
            )
        ]
        # The small size is opened twice, so that imports and downloads are not counted.
        for _, path, sign in visits[:2]:
            browser.load(page, server.url + path, sign)
        for step, path, sign in visits:
            with costs.watched(server.pid) as cost:
                browser.load(page, server.url + path, sign)
            steps.add("pages", step, cost)
