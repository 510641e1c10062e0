"""The timeline of a run with 5,000 spans, beside that of a small run."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from agent_lib import Hookline
from benchmarks import browser, servers
from benchmarks.browser import Sign
from benchmarks.results import Result, against
from tests.support.browser import chromium

_ROUNDS_OF_5000_SPANS = 118


def measure(quick: bool) -> Iterator[Result]:
    repeats, most = (2, 12) if quick else (5, _ROUNDS_OF_5000_SPANS)
    with Hookline(db="runs.db") as hookline:
        # Each run is opened once, so that no cache has it. The first pair warms the server up.
        pairs = [
            [hookline.ask("stacked", f"rounds={rounds} number {number}") for rounds in (1, most)]
            for number in range(repeats + 1)
        ]
        few, many = (f"{len(hookline.traces.get(run.run_id).spans):,} spans" for run in pairs[0])
    opening, picking = defaultdict(list), defaultdict(list)
    with servers.hookline("--db", "runs.db") as server, chromium() as launched:
        page = browser.tab(launched)
        for pair in pairs:
            for size, run in zip((few, many), pair, strict=True):
                row = Sign(f".st-key-timeline-run-{run.run_id} a")
                browser.load(page, f"{server.url}/timeline?thread={run.thread_id}", row)
                opening[size].append(browser.click(page, row, Sign(browser.CHART)))
                details = Sign(".st-key-timeline-inspector .hl-facts")
                picking[size].append(browser.click(page, Sign("button", "answered"), details))
    for what, taken in (("from the list to the waterfall", opening), ("opening a span", picking)):
        yield against(
            f"The timeline of a run with {many}, {what}",
            "at most 3× a small run's",
            median(taken[many][1:]),
            {few: median(taken[few][1:])},
            3,
            taken,
        )
