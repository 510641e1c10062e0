"""A file of prompts through three contenders, and reading the comparison back."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import agents, browser, costs, servers
from benchmarks.browser import Sign
from benchmarks.results import Result, require
from benchmarks.wide.steps import Steps
from tests.support.browser import chromium

_COMPARE = "compare --agent w --without Idle0 --without Idle1 --file prompts.txt --json"


def measure(quick: bool) -> Iterator[Result]:
    small = 5 if quick else 50
    steps, ids = Steps("Prompts for three contenders", small), []
    for size in (small, 10 * small):
        Path("prompts.txt").write_text("\n".join(map(agents.question, range(size))))
        printed = steps.command("compare", *_COMPARE.split())
        report = json.loads(printed[printed.index("{") :])
        statuses = [result["run"]["status"] for result in report["results"]]
        require(statuses == ["completed"] * 3 * size, "not every run completed")
        ids.append(report["comparison"]["id"])
        steps.command("as CSV", "comparisons", "show", ids[-1], "--csv", f"{size}.csv")
    with servers.hookline() as server, chromium() as launched:
        page, url = browser.tab(launched), f"{server.url}/compare?comparison="
        scores = Sign('[data-testid="stDataFrame"], table')
        browser.load(page, url + ids[0], scores)
        for comparison_id in ids:
            with costs.watched(server.pid) as cost:
                browser.load(page, url + comparison_id, scores)
            steps.add("pages", "results", cost)
    yield from steps.results()
