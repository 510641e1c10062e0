"""Reading and managing threads."""

import os
import time
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.records import thread_export
from agent_lib.records.attachments import Attachment
from agent_lib.records.errors import InvalidInput, ThreadBusy
from agent_lib.records.messages import Message
from agent_lib.records.runs import Thread, Turn
from agent_lib.storage import runs, threads
from agent_lib.storage.database import Connection
from agent_lib.storage.scrubber import Scrubber

TITLE_CHARACTERS = 200
_PRUNED_AT_ONCE = 200


class Threads(Section):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db

    def recent(self, *, search: str = "", limit: int | None = None) -> list[Thread]:
        """Most recently used first."""
        with self._db.read() as connection:
            return threads.recent(connection, search, limit, self._only)

    def get(self, thread_id: str) -> Thread:
        with self._db.read() as connection:
            return threads.get(connection, thread_id)

    def turns(self, thread_id: str, *, limit: int | None = None) -> list[Turn]:
        """The last turns of the branch in view, oldest first."""
        with self._db.read() as connection:
            head = threads.get(connection, thread_id).head_run_id
            return runs.turns(connection, head, limit) if head else []

    def turns_to(self, run_id: str, *, limit: int | None = None) -> list[Turn]:
        """A run and the turns that led to it."""
        with self._db.read() as connection:
            return runs.turns(connection, runs.row_of(connection, run_id).id, limit)

    def messages(self, thread_id: str) -> list[Message]:
        return [message for turn in self.turns(thread_id) for message in turn.messages]

    def rename(self, thread_id: str, title: str) -> None:
        title = " ".join(title.encode(errors="replace").decode().replace("\0", " ").split())
        if not 0 < len(title) <= TITLE_CHARACTERS:
            raise InvalidInput(f"A title is 1 to {TITLE_CHARACTERS} characters.")
        with self._db.write() as connection:
            threads.rename(connection, threads.get(connection, thread_id).id, title)

    def switch(self, run_id: str) -> None:
        """Bring into view the branch that goes through this run."""
        with self._db.write() as connection:
            row = runs.row_of(connection, run_id)
            _move_head(connection, row.thread_id, runs.newest_descendant(connection, row))

    def fork(self, run_id: str) -> None:
        """Make the thread's next message go on from just after this turn.

        The later turns stay, as a branch. `switch(run_id)` goes back to them.
        """
        with self._db.write() as connection:
            _move_head(connection, runs.row_of(connection, run_id).thread_id, run_id)

    def has_later_turns(self, thread: Thread) -> bool:
        """True from a `fork` until the next message."""
        with self._db.read() as connection:
            return threads.has_later_turns(connection, thread)

    def takes_context(self, thread: Thread, context: dict[str, Any] | None) -> bool:
        """Whether the thread has no context, or this one. Keys in a context are never stored."""
        return thread.context is None or thread.context == Scrubber().value(context)

    def attach(self, file: str | os.PathLike[str], data: bytes | None = None) -> dict[str, Any]:
        """An image, PDF or text file as a content block, for the `blocks` of a message.

        With `data`, `file` is only the name.
        """
        path, limit = Path(file), self._services.settings.limits.attachment_bytes
        if data is None:
            try:
                with path.open("rb") as opened:
                    data = opened.read(limit + 1)
            except OSError as error:
                raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
        if len(data) > limit:
            raise InvalidInput(
                f"{path.name} is over the limit of {limit:,} bytes (limits.attachment_bytes)."
            )
        return Attachment.of_file(path.name, data).block()

    def export(self, thread_id: str, format: Literal["markdown", "json"] = "markdown") -> str:
        """Markdown holds the branch in view. JSON holds every branch, and the attachments."""
        if format == "markdown":
            return thread_export.to_markdown(self.get(thread_id), self.turns(thread_id))
        if format != "json":
            raise InvalidInput(f"There is no format {format!r}. Use markdown or json.")
        with self._db.read() as connection:
            thread = threads.get(connection, thread_id)
            turns = threads.every_turn(connection, thread_id)
        return thread_export.to_json(thread, turns)

    def delete(self, thread_id: str) -> None:
        """Remove a thread with its messages, traces, checkpoints and comparisons."""
        self._services.recover()
        with self._db.write() as connection:
            row = threads.open_run(connection, threads.get(connection, thread_id))
            if row and row.status == "running":
                raise ThreadBusy(f"Thread {thread_id} is still answering. Stop it first.")
            threads.remove(connection, thread_id, self._by())
        self._db.erase()

    def prune(self, older_than: timedelta, *, dry_run: bool = False) -> list[str]:
        """Delete the threads not used for this long, free their disk space, and give their ids.

        A thread that is answering or waits for a decision is spared.
        """
        if older_than < timedelta(0):
            raise InvalidInput("The age must not be negative.")
        moment = time.time() - older_than.total_seconds()
        with self._db.read() as connection:
            unused = threads.unused_since(connection, moment)
        if dry_run:
            return unused
        deleted: list[str] = []
        # In short transactions, so that a dashboard on the same database can go on writing.
        for start in range(0, len(unused), _PRUNED_AT_ONCE):
            with self._db.write() as connection:
                batch = unused[start : start + _PRUNED_AT_ONCE]
                for thread_id in threads.unused_since(connection, moment, among=batch):
                    threads.remove(connection, thread_id, self._by())
                    deleted.append(thread_id)
        self._db.erase(shrink=True)
        return deleted


def _move_head(connection: Connection, thread_id: str, run_id: str) -> None:
    thread = threads.get(connection, thread_id)
    if thread.origin != "chat":
        raise InvalidInput(f"Thread {thread_id} was not started in Hookline, so it is read-only.")
    if threads.open_run(connection, thread):
        raise ThreadBusy("Finish or stop the current turn before switching branches.")
    threads.change(connection, thread_id, head_run_id=run_id)
