"""Tracing the agents that a user's own script runs. Nothing about how they run is changed."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from agent_lib.agents.agent import Agent
from agent_lib.records.runs import RunStatus
from agent_lib.runs.failures import explain
from agent_lib.runs.ledger import Disowned, Ending, Ledger
from agent_lib.runs.opening import Request, new_id, open_run
from agent_lib.runs.transcript import Transcript
from agent_lib.storage import runs, threads, traces
from agent_lib.storage.database import Connection, Database
from agent_lib.storage.owners import Owner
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
    """One call of a graph."""

    calls: ModelCalls

    def __init__(
        self,
        db: Database,
        owner: Owner,
        listeners: Sequence[Callable[[str], None]],
        graph: Graph,
        given: Any,
        config: Any,
    ) -> None:
        agent = Agent(graph.name if graph.name != "LangGraph" else "script", "", graph)
        wanted = ensure_config(config or graph.config)["configurable"].get("thread_id")
        scrubber = scrubber_for(graph, agent.blueprints)
        messages = given.get("messages", []) if isinstance(given, dict) else []
        messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
        for message in messages:
            scrubber.learn(vars(message))
        asked = messages[-1].model_copy() if messages else None
        owner_id = owner.announce()
        with db.write() as connection:
            thread_id = _thread_for(connection, wanted)
            packer = Packer(thread_id, scrubber)
            self._transcript = Transcript(packer, lambda said: None)
            resumes = given is None or isinstance(given, Command)
            row = self._reopen(connection, packer, owner_id) if resumes else None
            self.resumed = row is not None
            if row is None:
                request = Request("", thread_id, origin="recorded")
                row = open_run(connection, agent, request, asked, packer, owner_id)
                if asked:
                    self._transcript.add(packer.versions.of(asked))
            next_part = traces.next_part(connection, row.id) if resumes else 0
        packer.objects.committed()
        self.run_id: str = row.id
        self.calls = self._calls = _GraphCalls(Recorder(packer, Policy(), row.span_count + 1))
        self._ledger = Ledger(db, row, packer, self.calls.recorder, self._transcript)
        self._ledger.next_part = next_part
        self._listeners = listeners

    def finish(self, error: BaseException | None) -> None:
        recorder, output = self.calls.recorder, self._calls.output
        values = output if isinstance(output, dict) else {}
        self._take_output(values.get("messages", []))
        recorder.abandon()
        if error is None:
            status: RunStatus = "paused" if self._calls.interrupted else "completed"
            structured = plain(values.get("structured_response"))
            ending = Ending(status, structured_response=structured)
        elif status_after(error) == "stopped" or isinstance(error, KeyboardInterrupt):
            ending = Ending("stopped")
        else:
            failure, text = explain(error)
            ending = Ending("failed", text, failure)
        try:
            self._ledger.commit(ending)
        except Disowned:
            return
        for listener in self._listeners:
            harmless(listener)(self.run_id)

    @harmless
    def _take_output(self, messages: Sequence[Any]) -> None:
        fresh = []
        for message in reversed(convert_to_messages(messages[-1000:])):
            if message.type == "human":
                break
            fresh.append(message)
        for message in reversed(fresh):
            self._transcript.add(self.calls.recorder.versions.of(message))

    def _reopen(self, connection: Connection, packer: Packer, owner: str) -> RunRow | None:
        thread = threads.find(connection, packer.objects.thread_id)
        row = threads.open_run(connection, thread) if thread else None
        if row is None or row.status != "paused":
            return None
        keys = [entry.key for entry in runs.entries_of(row, Reader(connection, row.thread_id))]
        for message in Restorer(connection, row.thread_id, packer).messages(keys):
            self._transcript.add(packer.versions.of(message))
        runs.claim(connection, row.id, owner)
        return runs.row_of(connection, row.id)


def _thread_for(connection: Connection, wanted: Any) -> str:
    """The script's own thread id, unless a thread of Hookline's chat has it."""
    if wanted is None:
        return new_id()
    thread = threads.find(connection, str(wanted))
    return f"{wanted} (recorded)" if thread and thread.origin != "recorded" else str(wanted)
