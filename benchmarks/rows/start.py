"""From starting the server to a usable page, beside Phoenix, and memory after a chat."""

import compileall
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks import browser, costs, servers
from benchmarks.browser import Sign
from benchmarks.results import Result, against, mebibytes
from benchmarks.workspace import ROOT
from tests.support.browser import chromium
from tests.support.chat import Chat
from tests.support.gated import Gated
from tests.support.provider import Provider

_MOST_MEMORY = 250 * 2**20
_PHOENIX_USABLE = 'a[href^="/projects/"]'


def measure(quick: bool) -> Iterator[Result]:
    compileall.compile_dir(ROOT / "agent_lib", quiet=1)
    seconds, memory = defaultdict(list), defaultdict(list)
    with Provider() as provider, chromium() as launched:
        own = Gated(Path.cwd(), provider).target
        ours = {
            "the built-in agent": servers.hookline,
            "your own `ChatOpenAI` agent": partial(servers.hookline, "--agent", own),
        }
        # The first round makes each database and fills the system's file cache.
        for _ in range(2 if quick else 4):
            for name, serve in {**ours, "Phoenix": servers.phoenix}.items():
                taken, resident = _start(launched, serve, chats=name in ours)
                seconds[name].append(taken)
                memory[name].append(resident)
    took = {name: median(samples[1:]) for name, samples in seconds.items()}
    held = {name: median(samples[1:]) for name, samples in memory.items()}
    for name in ours:
        what, theirs = f"Cold start to a usable page, {name}", {"Phoenix": took["Phoenix"]}
        yield against(what, "at most 0.25× Phoenix", took[name], theirs, 0.25, seconds)
    for name in ours:
        yield Result(
            f"Resident memory after a chat, {name}",
            f"at most {mebibytes(_MOST_MEMORY)}",
            f"{mebibytes(held[name])} (Phoenix, idle: {mebibytes(held['Phoenix'])})",
            held[name] <= _MOST_MEMORY,
            {"bytes": memory},
        )


def _start(
    launched: Browser, serve: Callable[[], servers.Serving], chats: bool
) -> tuple[float, int]:
    with browser.tab(launched) as page, serve() as server:
        page.goto(server.url, wait_until="commit")
        usable = browser.CHAT_INPUT if chats else _PHOENIX_USABLE
        page.wait_for_function("(selector) => document.querySelector(selector)", arg=usable)
        taken = time.perf_counter() - server.started
        if chats:
            browser.load(page, server.url, Sign(browser.CHAT_INPUT))
            chat = Chat(page)
            for number in range(1, 4):
                chat.send(f"Hello {number}")
                chat.answers.nth(number - 1).get_by_role("link", name="Timeline").wait_for()
        return taken, costs.resident(server.pid)
