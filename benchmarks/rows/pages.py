"""Opening each page on a small database and on a large one."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from benchmarks import browser, servers, stock
from benchmarks.browser import Sign
from benchmarks.results import Result, duration
from benchmarks.rows.commands import ABOUT
from tests.support.browser import chromium

_SECONDS = 0.5
_NAVIGATION = '[data-testid="stTopNavLink"]'
# In the order of a tour: the link to click, and what shows that the page has drawn.
_TOUR = {
    "Timeline": (Sign(_NAVIGATION, "Timeline"), Sign(browser.CHART)),
    "the list of runs": (Sign("a", "Find a run"), Sign('[class*="st-key-timeline-run-"] a')),
    "Approvals": (Sign(_NAVIGATION, "Approvals"), Sign("button", "Approve")),
    "Compare": (Sign(_NAVIGATION, "Compare"), Sign("button", "Run")),
    "Usage": (Sign(_NAVIGATION, "Usage"), Sign(browser.CHART)),
    "Agents": (Sign(_NAVIGATION, "Agents"), Sign('[role="tab"]', "Memories")),
    "Chat": (Sign(_NAVIGATION, "Chat"), Sign(browser.CHAT_INPUT)),
}


def measure(quick: bool) -> Iterator[Result]:
    small, large = sizes = stock.sizes(quick)
    databases = {size: stock.database(size) for size in sizes}
    clicks, loads = defaultdict(list), defaultdict(list)
    with chromium() as launched, ExitStack() as stack:
        tabs = {}
        for size, db in databases.items():
            server = stack.enter_context(servers.hookline("--db", db))
            tabs[size] = page = stack.enter_context(browser.tab(launched))
            browser.load(page, server.url, Sign(browser.CHAT_INPUT))
        for _ in range(3 if quick else 6):
            for name, (link, sign) in _TOUR.items():
                for size, page in tabs.items():
                    clicks[name, size].append(browser.click(page, link, sign))
        for _ in range(1 if quick else 3):
            for name, (link, sign) in _TOUR.items():
                for size, page in tabs.items():
                    browser.click(page, link, sign)
                    loads[name, size].append(browser.load(page, page.url, sign))
    for name in _TOUR:
        # The first tour also downloads each page's scripts.
        few, many = (median(clicks[name, size][1:]) for size in sizes)
        few_loaded, many_loaded = (median(loads[name, size]) for size in sizes)
        yield Result(
            f"Opening {name} with {large.runs:,} runs",
            f"at most 1.5× with {small.runs}; about {_SECONDS} s",
            f"{duration(many)}, or {many / few:.2f}× {duration(few)}. A full reload: "
            f"{duration(many_loaded)}, or {many_loaded / few_loaded:.2f}×",
            many <= min(1.5 * few, ABOUT * _SECONDS),
            {
                f"{size.runs}": {"click": clicks[name, size], "load": loads[name, size]}
                for size in sizes
            },
        )
