"""Reading and managing threads."""

from agent_lib.api.services import Services
from agent_lib.records.errors import ThreadBusy
from agent_lib.records.messages import Message
from agent_lib.records.runs import Thread, Turn
from agent_lib.storage import runs, threads


class Threads:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db

    def recent(self, *, search: str = "", limit: int | None = None) -> list[Thread]:
        """Most recently used first."""
        with self._db.read() as connection:
            return threads.recent(connection, search, limit)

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

    def switch(self, run_id: str) -> None:
        """Bring into view the branch that goes through this run."""
        with self._db.write() as connection:
            row = runs.row_of(connection, run_id)
            if threads.open_run(connection, threads.get(connection, row.thread_id)):
                raise ThreadBusy("Finish or stop the current turn before switching branches.")
            head = runs.newest_descendant(connection, row)
            threads.change(connection, row.thread_id, head_run_id=head)

    def delete(self, thread_id: str) -> None:
        """Remove a thread with its messages, traces, checkpoints and comparisons."""
        self._services.recover()
        with self._db.write() as connection:
            row = threads.open_run(connection, threads.get(connection, thread_id))
            if row and row.status == "running":
                raise ThreadBusy(f"Thread {thread_id} is still answering. Stop it first.")
            threads.remove(connection, thread_id, self._services.person)
        self._db.erase()
