"""Searching, reporting, deleting and pruning in a database of many runs."""

from collections.abc import Iterator

from benchmarks import browser, costs, servers, stock
from benchmarks.browser import Sign
from benchmarks.remote import Remote
from benchmarks.results import Result, require
from benchmarks.wide.steps import Steps
from tests.support.browser import chromium

_ABSENT = "nowhere"


def measure(quick: bool) -> Iterator[Result]:
    _, large = stock.sizes(quick)
    small = stock.Size(large.runs // 10, large.pending // 10)
    steps = Steps("Stored runs", small.runs)
    for size in (small, large):
        db = stock.database(size)
        with Remote("user", db) as user:
            require(user.call("search_threads", "Question"), "a common word was not found")
            steps.python("threads, common word", user, "search_threads", "Question")
            steps.python("absent word", user, "search_threads", _ABSENT)
            steps.python("runs, by tool", user, "search_runs", "tool", "lookup")
            steps.python("by absent word", user, "search_runs", "text", _ABSENT)
            steps.python("decisions, by absent word", user, "search_decisions", _ABSENT)
            steps.python("all as CSV", user, "decisions_csv")
            steps.python("usage report", user, "usage")
            steps.command(
                "threads list --search", "threads", "list", "--search", _ABSENT, "--db", db
            )
            steps.command("threads list", "threads", "list", "--db", db)
            _search_page(steps, db)
            steps.python("delete a thread", user, "delete", "plain")
            require(steps.python("prune a tenth", user, "prune", 81), "nothing was pruned")
    yield from steps.results()


def _search_page(steps: Steps, db: str) -> None:
    with servers.hookline("--db", db) as server, chromium() as launched:
        page, url = browser.tab(launched), f"{server.url}/timeline?q="
        browser.load(page, f"{url}Question", Sign('[class*="st-key-timeline-run-"] a'))
        with costs.watched(server.pid) as cost:
            browser.load(page, f"{url}{_ABSENT}", Sign('[data-testid="stAlert"]'))
        steps.add("pages", "runs by absent word", cost)
