"""The recordings of one `record()` block. They are stored in batches, off the script's thread."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.types import Command

from agent_lib.records.errors import StorageError
from agent_lib.runs.recording import Recording
from agent_lib.storage.database import Database
from agent_lib.storage.owners import Owner
from agent_lib.tracing.blueprint import Graph
from agent_lib.tracing.recorder import harmless, log

_FLUSH_SECONDS = 0.5


class RecordingSession:
    def __init__(self, db: Database, owner: Owner, listeners: Sequence[Callable[[str], None]]):
        self.run_ids: list[str] = []
        self._db = db
        self._owner = owner.announce()
        self._listeners = listeners
        self._open: list[Recording] = []
        self._flushing = threading.Lock()
        self._closed = threading.Event()
        self._writer = threading.Thread(target=self._write, name="hookline-record", daemon=True)
        self._writer.start()
        db.before_reading.append(self.flush)

    def begin(self, graph: Graph, given: Any, config: Any) -> Recording:
        recording = Recording(graph, given, config, self._finished)
        resumes = given is None or isinstance(given, Command)
        if resumes:
            self.flush()
            recording.reopen(self._db, self._owner)
        if not resumes or recording.run_id not in self.run_ids:
            self.run_ids.append(recording.run_id)
        self._open.append(recording)
        return recording

    def flush(self) -> None:
        """Store the runs that have ended, and the progress of those that take a while."""
        with self._flushing:
            slow = time.time() - _FLUSH_SECONDS
            due = [r for r in list(self._open) if r.ending or r.calls.recorder.began < slow]
            ended = self._store(due) if due else []
        for recording in ended:
            for listener in self._listeners:
                harmless(listener)(recording.run_id)

    def close(self) -> None:
        self._closed.set()
        self._writer.join()
        self._db.before_reading.remove(self.flush)
        self.flush()

    def _store(self, due: list[Recording]) -> list[Recording]:
        ended: list[Recording] = []
        touched: list[Recording] = []
        try:
            with self._db.batch():
                touched = due
                ended = [each for each in due if each.store(self._db, self._owner)]
        except Exception as error:
            # If the transaction never began, as on a locked database, the next flush tries again.
            cause = error if isinstance(error, StorageError) else type(error).__name__
            log.warning("Recorded runs could not be stored: %s", cause)
            self._forget(touched)
            return []
        self._forget(ended)
        return ended

    def _forget(self, recordings: list[Recording]) -> None:
        for recording in recordings:
            self._open.remove(recording)

    def _finished(self, recording: Recording) -> None:
        if self._closed.is_set():  # A stream that outlasted the block.
            self.flush()

    def _write(self) -> None:
        while not self._closed.wait(_FLUSH_SECONDS):
            self.flush()
