"""An execution on its thread: starting it, stopping it, and storing its ending exactly once."""

import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any

from agent_lib.records.errors import StorageError
from agent_lib.runs.execution import Execution, Stopped
from agent_lib.runs.ledger import Disowned, Ending
from agent_lib.runs.live import Relay
from agent_lib.storage import runs
from agent_lib.storage.database import Database
from agent_lib.tracing.recorder import describe, harmless

_MODEL_GRACE_SECONDS = 0.25


class Job:
    def __init__(self, execution: Execution, on_stored: Callable[["Job"], None]) -> None:
        self.execution = execution
        self.ending: Ending | None = None
        self.fault: StorageError | None = None
        """Why the ending could not be stored. `tend` tries again until it can."""
        self.settled: futures.Future[None] = futures.Future()
        self._on_stored = on_stored
        self._began = time.monotonic()
        self._stopping = False
        self._relay = Relay(execution.feed)
        self._lock = threading.Lock()

    def start(self, load: Callable[[Execution], Any]) -> None:
        # Nothing joins this thread, because a tool that never returns would hold it for ever.
        _spawn(lambda: self._finish(self.execution.run(load)))

    def stop(self, grace: float) -> None:
        """End the run. A running tool has `grace` seconds to finish."""
        if not self._stopping:
            self._stopping = True
            self.execution.halt(Stopped())
            _spawn(lambda: self._give_up(grace))

    def tend(self, older_than: float) -> None:
        if self.fault and self.ending:
            self._finish(self.ending)
        elif time.monotonic() - self._began > older_than:
            try:
                harmless(self.execution.ledger.show_progress)()
            except Disowned as halt:
                self.execution.halt(halt)

    def relay(self, db: Database) -> None:
        """Pass new tokens and tool activity on to the dashboards of other processes."""
        row = self.execution.row
        if live := self._relay.news(self.execution.packer.scrubber.text):
            with db.jot() as connection:
                runs.change_owned(connection, row.id, row.owner, live=live)

    def _give_up(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        spans = self.execution.recorder.spans
        while futures.wait([self.settled], min(grace, _MODEL_GRACE_SECONDS)).not_done:
            in_tool = any(span.kind == "tool" and span.status == "running" for span in list(spans))
            if not in_tool:  # A tool that has just ended needs a moment to hand in its result.
                futures.wait([self.settled], _MODEL_GRACE_SECONDS)
            if not in_tool or time.monotonic() >= deadline:
                self.execution.abandon()
                self._finish(Ending("stopped"))

    def _finish(self, ending: Ending) -> None:
        with self._lock:
            if self.ending and not self.fault:
                return
            self.ending = self.ending or ending
            self.execution.recorder.abandon()
            try:
                self._store(self.ending)
            except StorageError as fault:
                self.fault = fault
            else:
                self.fault = None
                self._on_stored(self)
            finally:
                self.execution.feed.close()
                if not self.settled.done():
                    self.settled.set_result(None)

    def _store(self, ending: Ending) -> None:
        ledger = self.execution.ledger
        with suppress(Disowned):
            try:
                ledger.commit(ending)
            except StorageError:
                raise
            except Exception as error:
                text = f"The agent's state could not be saved: {describe(error)}"
                try:
                    ledger.commit(Ending("failed", text, "agent", keep_state=False))
                except Exception:
                    ledger.give_up(text)


def _spawn(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="hookline-run", daemon=True).start()
