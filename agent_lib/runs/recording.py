"""Tracing the agents that a user's own script runs. Nothing about how they run is changed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.messages import convert_to_messages
from langgraph.errors import GraphInterrupt

from agent_lib.agents.agent import Agent
from agent_lib.records.runs import RunStatus
from agent_lib.runs.failures import explain
from agent_lib.runs.ledger import Disowned, Ending, Ledger
from agent_lib.runs.opening import Request, new_id, open_run
from agent_lib.runs.transcript import Transcript
from agent_lib.storage import runs, threads, traces
from agent_lib.storage.database import Connection, Database
from agent_lib.storage.packing import Packer, Restorer
from agent_lib.storage.runs import RunRow
from agent_lib.storage.unpacking import Reader
from agent_lib.tracing.blueprint import Graph
from agent_lib.tracing.changes import plain
from agent_lib.tracing.model_calls import ModelCalls
from agent_lib.tracing.policy import Policy
from agent_lib.tracing.recorder import Recorder, harmless, status_after
from agent_lib.tracing.redaction import scrubber_for


class _GraphCalls(ModelCalls):
    """Also learns how the graph ended, whichever stream modes its caller asked for."""

    root: UUID | None = None
    output: Any = None
    interrupted = False

    @property
    def ignore_chain(self) -> bool:
        return False

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.root = self.root or run_id

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id == self.root:
            self.output = outputs

    def on_chain_error(self, error: BaseException, **kwargs: Any) -> None:
        self.interrupted |= isinstance(error, GraphInterrupt)


class Recording:
    """One call of a graph. Only `store` and `reopen` touch the database."""

    calls: ModelCalls

    def __init__(
        self, graph: Graph, given: Any, config: Any, on_finish: Callable[["Recording"], None]
    ) -> None:
        self.run_id = new_id()
        self.ending: Ending | None = None
        self._on_finish = on_finish
        self._agent = Agent((graph.name != "LangGraph" and graph.name) or "script", "", graph)
        places = (each.get("configurable", {}) for each in (config, graph.config) if each)
        self._wanted = next((each["thread_id"] for each in places if "thread_id" in each), None)
        self._packer = packer = Packer(new_id(), scrubber_for(graph))
        self._transcript = Transcript(packer, None)
        self._ledger: Ledger | None = None
        self.calls = self._calls = _GraphCalls(Recorder(packer, Policy()))
        messages = given.get("messages", []) if isinstance(given, dict) else []
        messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
        for message in messages if packer.scrubber.rules else ():
            packer.scrubber.learn(vars(message))
        self._asked = messages[-1].model_copy() if messages else None
        if self._asked:
            self._transcript.add(packer.versions.of(self._asked))

    def reopen(self, db: Database, owner: str) -> None:
        """Go on with the paused run of the script's thread, if it has one."""
        packer = self._packer
        with db.write() as connection:
            thread = threads.find(connection, _thread_for(connection, self._wanted))
            row = threads.open_run(connection, thread) if thread else None
            if row is None or row.status != "paused":
                return
            self.run_id, packer.objects.thread_id = row.id, row.thread_id
            keys = [entry.key for entry in runs.entries_of(row, Reader(connection, row.thread_id))]
            for message in Restorer(connection, row.thread_id, packer).messages(keys):
                self._transcript.add(packer.versions.of(message))
            runs.claim(connection, row.id, owner)
            self.calls = self._calls = _GraphCalls(Recorder(packer, Policy(), row.span_count + 1))
            self._ledger = self._ledger_for(db, runs.row_of(connection, row.id))
            self._ledger.next_part = traces.next_part(connection, row.id)

    def finish(self, error: BaseException | None) -> None:
        recorder, output = self.calls.recorder, self._calls.output
        values = output if isinstance(output, dict) else {}
        self._take_output(values.get("messages", []))
        recorder.abandon()
        if error is None:
            status: RunStatus = "paused" if self._calls.interrupted else "completed"
            ending = Ending(status, structured_response=plain(values.get("structured_response")))
        elif status_after(error) == "stopped" or isinstance(error, KeyboardInterrupt):
            ending = Ending("stopped")
        else:
            failure, text = explain(error)
            ending = Ending("failed", text, failure)
        self.ending = replace(ending, at=recorder.now())
        self._on_finish(self)

    def store(self, db: Database, owner: str) -> bool:
        """Write down the run so far. True if that is all of it."""
        ending, packer = self.ending, self._packer
        if self._ledger is None:
            with db.write() as connection:
                thread_id = packer.objects.thread_id = _thread_for(connection, self._wanted)
                request = Request("", thread_id, origin="recorded")
                known = {"id": self.run_id, "started_at": self.calls.recorder.began}
                row = open_run(
                    connection, self._agent, request, self._asked, packer, owner, **known
                )
            packer.objects.committed()
            self._ledger = self._ledger_for(db, row)
        with suppress(Disowned):
            if ending:
                self._ledger.commit(ending)
            else:
                self._ledger.show_progress()
        return ending is not None

    def _ledger_for(self, db: Database, row: RunRow) -> Ledger:
        return Ledger(db, row, self._packer, self.calls.recorder, self._transcript)

    @harmless
    def _take_output(self, messages: Sequence[Any]) -> None:
        fresh = []
        for version in map(self.calls.recorder.versions.of, reversed(messages)):
            if version.fields["type"] == "human":
                break
            fresh.append(version)
        for version in reversed(fresh):
            self._transcript.add(version)


def _thread_for(connection: Connection, wanted: Any) -> str:
    """The script's own thread id, unless a thread of Hookline's chat has it."""
    if wanted is None:
        return new_id()
    thread = threads.find(connection, str(wanted))
    return f"{wanted} (recorded)" if thread and thread.origin != "recorded" else str(wanted)
