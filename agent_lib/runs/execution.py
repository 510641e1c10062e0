"""One stretch of a run: from a message or a decision to the next pause or the end."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_RUNTIME, CONFIG_KEY_STREAM
from langgraph.errors import GraphDrained
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import RunControl, Runtime

from agent_lib.agents import loop
from agent_lib.agents.agent import Agent
from agent_lib.agents.settings import Limits
from agent_lib.records.events import Progress
from agent_lib.records.people import PERSON_KEY
from agent_lib.runs.failures import explain
from agent_lib.runs.guards import Guards
from agent_lib.runs.interrupts import asks_of, resume_with
from agent_lib.runs.ledger import Ending, Ledger
from agent_lib.runs.live import Feed
from agent_lib.runs.transcript import Transcript
from agent_lib.storage.checkpointer import RunSaver, Writes
from agent_lib.storage.database import Database
from agent_lib.storage.memories import DatabaseStore
from agent_lib.storage.packing import Packer
from agent_lib.storage.personal_store import PersonalStore
from agent_lib.storage.runs import RunRow
from agent_lib.tracing.changes import messages_in, plain
from agent_lib.tracing.graph_calls import RecordedBy
from agent_lib.tracing.model_calls import StreamingModelCalls
from agent_lib.tracing.policy import Halt
from agent_lib.tracing.recorder import Recorder

GuardsFactory = Callable[["Execution"], Guards]
HOLD = object()
"""In place of a graph's input: do not run it, but ask about where it stands."""


class Stopped(Halt):
    """A person stopped the run."""


class Execution:
    def __init__(
        self,
        db: Database,
        agent: Agent,
        row: RunRow,
        packer: Packer,
        limits: Limits,
        context: Any,
        guards: GuardsFactory = Guards,
    ) -> None:
        self.agent = agent
        self.row = row
        self.packer = packer
        self.limits = limits
        self.context = context
        self.feed = Feed()
        self.guards = guards(self)
        self.recorder = Recorder(packer, self.guards, row.span_count + 1)
        self.transcript = Transcript(packer, self.feed.emit)
        self.saver = RunSaver(db, packer, row.id)
        self.saver.on_writes = self._after_tools
        kept = self.saver if row.origin == "chat" else None
        self.ledger = Ledger(db, row, packer, self.recorder, self.transcript, kept)
        self.ledger.loading = True
        self.saver.watched_tasks = self.ledger.journal.unreported
        store = agent.graph.store
        if store is None:
            store = DatabaseStore(db, packer.scrubber.value)
        self.config: RunnableConfig = {"configurable": {"thread_id": row.thread_id}}
        if row.person:
            store = PersonalStore(store, row.person)
            self.config["configurable"][PERSON_KEY] = row.person
        self.graph = agent.graph.copy({"checkpointer": self.saver, "store": store})
        self.values: dict[str, Any] = {}
        """The root state, as last seen."""
        self._control = RunControl()
        self._halt: Halt | None = None
        self._futures: set[Future[Any]] = set()
        self._abandoned = threading.Event()

    def run(self, prepare: Callable[["Execution"], Any]) -> Ending:
        """`prepare` loads the state and gives the graph's input. This never raises."""
        try:
            given = prepare(self)
            self.ledger.loading = False
            with RecordedBy(StreamingModelCalls(self.recorder)):
                while True:
                    if given is not HOLD:
                        self._stream(given)
                    state = self.graph.get_state(self.config, subgraphs=True)
                    # A hook that edits in place sends no values.
                    self._take(state.values, audit=True)
                    asks = asks_of(state, self.agent, self.row, self.packer.scrubber)
                    if not asks:
                        return self._completed()
                    self.check()
                    decisions = self.guards.answer([ask.approval for ask in asks])
                    if decisions is None:
                        return Ending("paused", asks=tuple(asks), raw_input=self._raw_input())
                    given = resume_with(list(zip(asks, decisions, strict=True)))
        except BaseException as error:
            # The frames hold the provider's open stream, which would go on, and be billed.
            error.__traceback__ = None
            self.packer.versions.forget()
            drained = isinstance(error, GraphDrained | CancelledError)
            return self.ending_for(self._halt if drained and self._halt else error)

    def ending_for(self, error: BaseException) -> Ending:
        if isinstance(error, Stopped):
            return Ending("stopped")
        failure, text = explain(error)
        if "'NoneType' object" in text and self.context is None and self.graph.context_schema:
            text += ". The agent declares a context and was given none: pass it with --context."
        # Blocked before anything ran: the thread goes on as if the message had not been sent.
        untouched = failure == "blocked" and self.transcript.last_reply is None
        return Ending("failed", text, failure, keep_state=not untouched)

    def halt(self, reason: Halt) -> Halt:
        """Let running tools finish, and start nothing new."""
        self._halt = self._halt or reason
        self._control.request_drain()
        return self._halt

    def check(self) -> None:
        if self._halt:
            raise self._halt

    def abandon(self) -> None:
        """Cancel what can be cancelled. A sync tool runs on, but its run takes no more from it."""
        self._abandoned.set()
        for future in list(self._futures):
            future.cancel()

    def await_future(self, future: Future[Any]) -> Any:
        self._futures.add(future)
        if self._abandoned.is_set():
            future.cancel()
        try:
            return future.result()
        except CancelledError:
            self.check()
            raise
        finally:
            self._futures.discard(future)

    def _stream(self, given: Any) -> None:
        # A graph takes its stream writer from its caller's config, as subgraphs do. Asking for
        # the "custom" stream mode instead would move every step to another thread.
        caller = {
            CONFIG_KEY_STREAM: StreamProtocol(lambda chunk: None, set()),
            CONFIG_KEY_RUNTIME: Runtime(stream_writer=self._report, store=self.graph.store),
        }
        # A graph with no context schema reads its caller's values from `configurable`.
        given_values = self.context if self.graph.context_schema is None else None
        configured = {
            name: value
            for name, value in (given_values.items() if isinstance(given_values, dict) else ())
            if not str(name).startswith(("checkpoint", "__"))
        }
        config: RunnableConfig = {
            "configurable": {**configured, **self.config["configurable"], **caller}
        }
        options: dict[str, Any] = {
            "context": self.context,
            "stream_mode": "values",
            "durability": "sync",
            "control": self._control,
        }

        async def stream() -> None:
            async for values in self.graph.astream(given, config, **options):
                self._take(values)

        if self.agent.mode == "async":
            self.await_future(loop.submit(stream()))
        else:
            for values in self.graph.stream(given, config, **options):
                self._take(values)

    def _report(self, value: Any) -> None:
        self.feed.emit(Progress(self.packer.scrubber.value(plain(value))))

    def _take(self, values: Any, audit: bool = False) -> None:
        if isinstance(values, dict) and "messages" in values:
            if audit:
                self.packer.versions.audit(values["messages"])
            self.values = values
            self.transcript.observe(values["messages"])

    def _after_tools(self, namespace: str, writes: Writes) -> None:
        written = [value for channel, value in writes if channel == "messages"]
        for message in messages_in(written) if not namespace else ():
            if message.type == "tool" and self._answers_last_reply(message):
                self.transcript.add(self.packer.versions.of(message))
        try:
            self.ledger.commit()
        except Halt as halt:
            self.halt(halt)
        except Exception:
            pass  # What was not stored is kept for the next commit, which reports its own failure.

    def _answers_last_reply(self, result: BaseMessage) -> bool:
        reply = self.transcript.last_reply
        calls = reply.fields.get("tool_calls", []) if reply else []
        return any(call["id"] == getattr(result, "tool_call_id", None) for call in calls)

    def _completed(self) -> Ending:
        reply = self.transcript.last_reply
        invalid = reply.fields.get("invalid_tool_calls") if reply else None
        if reply and invalid and not reply.fields["tool_calls"]:
            error = (
                f"The model's arguments for {invalid[0]['name']} were cut off or were not valid "
                "JSON, so the tool was not run. Retry, or raise the model's max_tokens."
            )
            return Ending("failed", error, "bad_tool_call")
        structured = self.values.get("structured_response") if reply else None
        return Ending("completed", structured_response=plain(structured))

    def _raw_input(self) -> Any:
        first = self.transcript.first
        if first is None or first.exact:
            return None
        content = first.fields["content"]
        held = (getattr(message, "content", None) for message in self.values.get("messages", ()))
        return content if self.packer.scrubber.rules and content in held else None
