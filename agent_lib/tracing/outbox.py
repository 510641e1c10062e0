"""Sending finished runs in the background, so that no collector can hold up an agent."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from agent_lib.records.errors import HooklineError, NotFound

CLOSING_SECONDS = 3.0
"""How long closing waits for a collector that has stopped answering."""
_CAPACITY = 10_000


class Outbox:
    def __init__(self, send: Callable[[str], object], prepare: Callable[[], object]) -> None:
        """`prepare` does the slow imports of `send`, which are not the collector's delay."""
        self._send = send
        self._prepare = prepare
        self._waiting: deque[str] = deque(maxlen=_CAPACITY)
        self._changed = threading.Condition()
        self._busy = False
        self._closing = False
        self._abandoned = False
        self._said: str | None = None
        atexit.register(self.close)

    def put(self, run_id: str) -> None:
        with self._changed:
            if self._abandoned:
                return
            self._waiting.append(run_id)
            if not self._busy:
                self._busy = True
                threading.Thread(target=self._work, name="hookline-otlp", daemon=True).start()
        if self._closing:  # The run was stopped by the closing, or ended just before it.
            self._drain()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing = True
        self._drain()

    def _drain(self) -> None:
        """Wait for as long as runs keep going out."""
        if self._busy:
            with suppress(HooklineError):  # Sending meets the same error, and logs it.
                self._prepare()
        with self._changed:
            while self._busy and not self._abandoned:
                if not self._changed.wait(CLOSING_SECONDS):
                    self._abandoned = True
                    self._waiting.clear()
                    self._warn("The OTLP collector did not answer in time.")

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.notify_all()
                if not self._waiting:
                    self._busy = False
                    return
                run_id = self._waiting.popleft()
            try:
                self._send(run_id)
                self._said = None
            except NotFound:  # Its thread has been deleted.
                pass
            except Exception as error:
                known = isinstance(error, HooklineError)
                self._warn(str(error) if known else f"OTLP export failed: {type(error).__name__}.")
                if self._closing:
                    with self._changed:
                        self._waiting.clear()

    def _warn(self, text: str) -> None:
        if text != self._said:
            self._said = text
            advice = "The runs are stored, and `hookline export --otlp --all` sends them."
            logging.getLogger("hookline").warning("%s %s", text, advice)
