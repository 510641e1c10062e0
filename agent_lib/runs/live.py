"""The events of a run in progress, which any number of followers read at their own pace."""

import threading
from collections.abc import Iterator

from agent_lib.records.events import Event, Token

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
