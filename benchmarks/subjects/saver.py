"""One long thread of W, kept by Hookline or by LangGraph's own SQLite checkpointer."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.remote import serve

_THREAD = "long"


class Saver:
    def __init__(self, name: str) -> None:
        self._path = Path(f"{name}.db")
        self._asked = 0
        self._ask: Callable[[str], object]
        self.messages: Callable[[], int]
        getattr(self, f"_{name.lower()}")()

    def turn(self) -> dict[str, float]:
        from benchmarks.agents import question

        self._asked += 1
        text = question(self._asked)
        wall, cpu = time.perf_counter(), time.process_time()
        self._ask(text)
        return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}

    def size(self) -> int:
        """In bytes, with the log written back, as closing the database would leave it."""
        with closing(sqlite3.connect(self._path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        files = Path().glob(f"{self._path.name}*")
        return sum(f.stat().st_size for f in files if f.is_file() and f.suffix != ".db-shm")

    def _hookline(self) -> None:
        from agent_lib import Hookline

        hookline = Hookline(db=self._path)
        agent = hookline.load("w")
        self._ask = lambda text: hookline.ask(agent, text, thread_id=_THREAD)
        self.messages = lambda: len(hookline.threads.messages(_THREAD))
        self.close = hookline.close

    def _sqlitesaver(self) -> None:
        from langgraph.checkpoint.sqlite import SqliteSaver

        from benchmarks.agents import build, idle

        saver = SqliteSaver(sqlite3.connect(self._path, check_same_thread=False))
        graph = build("w", idle(5), checkpointer=saver)
        config = {"configurable": {"thread_id": _THREAD}}
        self._ask = lambda text: graph.invoke({"messages": [("user", text)]}, config)
        self.messages = lambda: len(graph.get_state(config).values["messages"])


if __name__ == "__main__":
    serve(Saver)
