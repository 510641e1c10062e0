"""Many conversations that stream at once through one Hookline on SQLite."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from agent_lib import Hookline
from agent_lib.records.events import Token
from benchmarks import agents
from benchmarks.remote import serve


class Crowd:
    def __init__(self, people: str) -> None:
        self._people = int(people)
        self._hookline = Hookline(db="crowd.db")
        self._hookline.start_upkeep()
        self._followed: dict[str, threading.Event] = {}
        self._together = threading.Barrier(self._people, timeout=60)
        model = agents.StreamingModel(before_first=self._hold)
        self._agent = self._hookline.load(agents.create_agent(model, name="crowd"))
        self._pool = ThreadPoolExecutor(self._people)

    def converse(self, stage: int, turns: int) -> Counter[str]:
        """Everyone holds a new conversation. Gives a count of each outcome."""
        names = [f"s{stage}p{person}" for person in range(self._people)]
        return sum(self._pool.map(partial(self._converse, turns), names), Counter())

    def close(self) -> None:
        self._pool.shutdown()
        self._hookline.close()

    def _hold(self, asked: str) -> None:
        # A follower that came late would get the finished message, and no tokens to check.
        self._followed[asked].wait()
        if asked.endswith(" 0"):
            self._together.wait()

    def _converse(self, turns: int, thread_id: str) -> Counter[str]:
        return Counter(self._turn(thread_id, f"{thread_id} {turn}") for turn in range(turns))

    def _turn(self, thread_id: str, text: str) -> str:
        runs = self._hookline.runs
        followed = self._followed[text] = threading.Event()
        try:
            run = runs.start(self._agent, text, thread_id=thread_id)
            events = runs.follow(run.run_id)
            followed.set()
            tokens = [event.text for event in events if isinstance(event, Token)]
            run = runs.wait(run.run_id)
        except Exception as error:
            return f"error: {error}"
        finally:
            followed.set()
            del self._followed[text]
        if run.status != "completed":
            return f"error: {run.error}"
        return "whole" if "".join(tokens) == run.answer == agents.streamed_answer(text) else "lost"


if __name__ == "__main__":
    serve(Crowd)
