"""From Enter to the first token on screen, in Hookline, plain Streamlit and Chainlit."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from statistics import median

from playwright.sync_api import Browser, Page

from agent_lib import Hookline
from benchmarks import agents, browser, servers
from benchmarks.results import Result, against
from tests.support.browser import chromium, settle

_TYPING_MS = 1000
_numbers = count()
_pauses = random.Random(0)


@dataclass
class _Chat:
    page: Page
    streamlit: bool = True

    @property
    def box(self) -> str:
        return browser.CHAT_INPUT if self.streamlit else "#chat-input"

    def open(self, url: str, last_text: str | None = None) -> None:
        self.page.goto(url)
        self._wait_for(last_text)

    def send(self) -> float:
        word = f"q{next(_numbers)}x"
        text = f"{word} pause=10"
        # So that a send falls anywhere between two of a page's own timers.
        self.page.wait_for_timeout(_pauses.uniform(0, 1000))
        taken = browser.first_token(self.page, self.box, text, f"Re{word}")
        self._wait_for(agents.streamed_answer(text))
        return taken

    def _wait_for(self, text: str | None) -> None:
        self.page.wait_for_selector(self.box)
        if text:
            shown = "(text) => document.body.textContent.includes(text)"
            self.page.wait_for_function(shown, arg=text, polling=200)
        if self.streamlit:
            settle(self.page)
        else:
            self.page.wait_for_selector("#chat-submit")
        self.page.wait_for_timeout(200)


def measure(quick: bool) -> Iterator[Result]:
    with chromium() as launched:
        yield from _no_history(launched, *((1, 2) if quick else (3, 7)))
        yield _long_history(launched, *((100, 3) if quick else (1000, 7)))


def _no_history(launched: Browser, starts: int, sends: int) -> Iterator[Result]:
    first, later = defaultdict(list), defaultdict(list)
    for number in range(starts):
        ours = servers.hookline("--agent", "chat", "--db", f"new-{number}.db")
        for name, serving in {"Hookline": ours, "Streamlit": servers.streamlit()}.items():
            with serving as server, browser.tab(launched) as page:
                chat = _Chat(page)
                chat.open(server.url)
                page.wait_for_timeout(_TYPING_MS)
                first[name].append(chat.send())
                for _ in range(sends):
                    chat.open(server.url)
                    later[name].append(chat.send())
    for which, taken in (("a new server's first send", first), ("later new chats", later)):
        yield against(
            f"Send to first token, no history, {which}",
            "at most 2× plain Streamlit",
            median(taken["Hookline"]),
            {"Streamlit": median(taken["Streamlit"])},
            2,
            taken,
        )


def _long_history(launched: Browser, earlier: int, sends: int) -> Result:
    with Hookline(db="long.db") as hookline:
        agent = hookline.load("chat")
        for number in range(earlier // 2):
            run = hookline.ask(agent, agents.question(number), thread_id="long")
    last = agents.history(earlier)[-1].text
    with (
        servers.hookline("--agent", "chat", "--db", "long.db") as ours,
        servers.streamlit() as streamlit,
        servers.chainlit(earlier) as chainlit,
    ):
        chats = {
            name: _Chat(browser.tab(launched), streamlit=name != "Chainlit")
            for name in ("Hookline", "Streamlit", "Chainlit")
        }
        chats["Hookline"].open(f"{ours.url}/?thread=long", run.answer)
        chats["Streamlit"].open(f"{streamlit.url}/?earlier={earlier}", last)
        chats["Chainlit"].open(chainlit.url, last)
        rounds = [{name: chat.send() for name, chat in chats.items()} for _ in range(sends + 1)]
    taken = {name: [each[name] for each in rounds[1:]] for name in chats}
    medians = {name: median(seconds) for name, seconds in taken.items()}
    what = f"Send to first token, {earlier:,} earlier messages"
    return against(
        what, "at most 0.2× the quicker peer", medians.pop("Hookline"), medians, 0.2, taken
    )
