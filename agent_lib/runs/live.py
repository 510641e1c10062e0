"""The events of a run in progress, which any number of followers read at their own pace."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from agent_lib.records.events import Activity, Channel, Event, Progress, Restart, Said, Token
from agent_lib.records.messages import Message

TICK_SECONDS = 0.25


class Feed:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._changed = threading.Condition()
        self._closed = False

    def emit(self, event: Event) -> None:
        with self._changed:
            if not self._closed:
                self._events.append(event)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def since(self, seen: int) -> list[Event]:
        return self._events[seen:]

    def follow(self) -> Iterator[Event | None]:
        """Every event from the start, and None whenever a tick passes without one."""
        seen = 0
        while True:
            with self._changed:
                if seen == len(self._events) and not self._closed:
                    self._changed.wait(TICK_SECONDS)
                fresh, closed = self._events[seen:], self._closed
            seen += len(fresh)
            yield from _joined(fresh)
            if closed:
                return
            if not fresh:
                yield None


def _joined(events: list[Event]) -> Iterator[Event]:
    """A follower that fell behind gets the tokens it missed in one piece."""
    texts: list[str] = []
    for at, event in enumerate(events, 1):
        following = events[at] if at < len(events) else None
        if not isinstance(event, Token):
            yield event
            continue
        texts.append(event.text)
        if not (isinstance(following, Token) and following.channel == event.channel):
            yield Token("".join(texts), event.channel)
            texts = []


class Relay:
    """Sums up a feed for a row that other processes poll."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._seen = 0
        self._texts: dict[str, list[str]] = {"text": [], "reasoning": []}
        self._notes: deque[list[Any]] = deque(maxlen=20)
        self._said: set[Any] = set()
        self._after = 0

    def news(self, scrub: Callable[[str], str]) -> dict[str, Any] | None:
        """None if nothing has happened since the last call."""
        fresh = self._feed.since(self._seen)
        for number, event in enumerate(fresh, self._seen):
            if isinstance(event, Token):
                self._texts[event.channel].append(event.text)
            elif isinstance(event, Activity | Progress):
                self._notes.append([number, vars(event)])
            elif isinstance(event, Said):
                self._said.add(event.message.id or number)
            else:
                self._texts = {"text": [], "reasoning": []}
                self._after = len(self._said)
        self._seen += len(fresh)
        if not fresh:
            return None
        texts = {channel: scrub("".join(parts)) for channel, parts in self._texts.items()}
        return {**texts, "after": self._after, "notes": list(self._notes)}


class Catchup:
    """Turns what is stored of another process's run into events."""

    def __init__(self) -> None:
        self._told = 0
        self._note = -1
        self._texts: dict[Channel, str] = {"reasoning": "", "text": ""}

    def events(
        self, messages: Sequence[Message], draft: str | None, live: Mapping[str, Any] | None
    ) -> Iterator[Event]:
        if len(messages) > self._told:
            yield from map(Said, messages[self._told :])
            self._told, self._texts = len(messages), {"reasoning": "", "text": ""}
        live = live or {"text": draft or "", "reasoning": "", "after": self._told, "notes": []}
        for number, fields in live["notes"]:
            if number > self._note:
                self._note = number
                yield Activity(**fields) if "tool" in fields else Progress(**fields)
        # The tokens are those of a reply that follows `after` messages, and may be out of date.
        if live["after"] < self._told:
            return
        if not all(live[channel].startswith(shown) for channel, shown in self._texts.items()):
            self._texts = {"reasoning": "", "text": ""}
            yield Restart("")
        for channel, shown in self._texts.items():
            if fresh := live[channel][len(shown) :]:
                self._texts[channel] += fresh
                yield Token(fresh, channel)
