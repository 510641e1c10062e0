"""Owns this process's runs. Pages only follow them, so no click or closed tab ends one."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import HumanMessage

from agent_lib.agents.agent import Agent
from agent_lib.agents.settings import Limits
from agent_lib.records.errors import HooklineError, StorageError
from agent_lib.records.events import Event
from agent_lib.runs import loading
from agent_lib.runs.execution import Execution, GuardsFactory, Stopped
from agent_lib.runs.guards import Guards
from agent_lib.runs.ledger import Disowned, Ending
from agent_lib.runs.opening import Request, check_inputs, new_id, open_run
from agent_lib.storage import runs
from agent_lib.storage.database import Database
from agent_lib.storage.owners import Owner
from agent_lib.storage.packing import Packer
from agent_lib.storage.runs import RunRow
from agent_lib.tracing.instrument import instrument
from agent_lib.tracing.recorder import describe, harmless
from agent_lib.tracing.redaction import scrubber_for

STOP_GRACE_SECONDS = 2.0
"""How long Stop waits for a running tool before it gives the tool up as outcome unknown."""
_WATCH_SECONDS = 0.5
_WARM_THREADS = 8


@dataclass
class _Job:
    execution: Execution
    began: float = field(default_factory=time.monotonic)
    ending: Ending | None = None
    fault: StorageError | None = None
    """Why the ending could not be stored. It is tried again until it can."""
    settled: threading.Event = field(default_factory=threading.Event)
    stopping: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class Executor:
    def __init__(
        self, db: Database, owner: Owner, limits: Limits, listeners: Sequence[Callable[[str], None]]
    ) -> None:
        """`listeners` are told the id of each run that has paused or ended."""
        instrument()
        self._db = db
        self._owner = owner
        self._limits = limits
        self._listeners = listeners
        self._jobs: dict[str, _Job] = {}
        self._threads: set[threading.Thread] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        # The message objects of recent runs, which the next turn takes instead of decoding them.
        self._warm: OrderedDict[str, loading.Reusable] = OrderedDict()
        # A context can hold objects and keys that are not stored.
        self._paused_contexts: dict[str, Any] = {}
        self._watcher = threading.Thread(target=self._watch, name="hookline-watch", daemon=True)
        self._watcher.start()

    def start(self, agent: Agent, request: Request, guards: GuardsFactory = Guards) -> str:
        """Store the message and set its run going. Gives the run's id."""
        check_inputs(agent, request.context, request.state)
        packer = self._packer(agent, request.thread_id)
        message = HumanMessage(request.content, id=new_id())
        owner = self._owner.announce()
        with self._db.write() as connection:
            row = open_run(connection, agent, request, message, packer, owner)
        packer.objects.committed()
        with self._lock:
            warm = self._warm.pop(row.parent_run_id, {}) if request.origin == "chat" else {}
        load = partial(
            loading.for_message, self._db, message=message, state=request.state, reusable=warm
        )
        execution = Execution(self._db, agent, row, packer, self._limits, request.context, guards)
        self._launch(execution, load)
        return str(row.id)

    def resume(self, agent: Agent, row: RunRow) -> None:
        """Go on with a run that this owner has just claimed."""
        packer = self._packer(agent, row.thread_id)
        packer.scrubber.spare(row.context)
        context = self._paused_contexts.pop(row.id, row.context)
        execution = Execution(self._db, agent, row, packer, self._limits, context)
        self._launch(execution, partial(loading.for_resume, self._db))

    def follow(self, run_id: str) -> Iterator[Event | None] | None:
        """None if the run is not in progress in this process."""
        job = self._jobs.get(run_id)
        return job.execution.feed.follow() if job else None

    def wait(self, run_id: str) -> None:
        if job := self._jobs.get(run_id):
            job.settled.wait()
            if job.fault:
                raise job.fault

    def stop(self, run_id: str) -> None:
        job = self._jobs.get(run_id)
        if job and not job.stopping:
            job.stopping = True
            job.execution.halt(Stopped())
            self._spawn(self._give_up, job)

    def close(self) -> None:
        for run_id in list(self._jobs):
            self.stop(run_id)
        for job in list(self._jobs.values()):
            job.settled.wait()
        self._closed.set()
        for thread in [self._watcher, *list(self._threads)]:
            thread.join()

    def _packer(self, agent: Agent, thread_id: str) -> Packer:
        if self._closed.is_set():
            raise HooklineError("This Hookline has been closed.")
        return Packer(thread_id, scrubber_for(agent.graph, agent.blueprints))

    def _launch(self, execution: Execution, load: Callable[[Execution], Any]) -> None:
        job = _Job(execution)
        with self._lock:
            self._jobs[execution.row.id] = job
        # Nothing waits for this thread, because a tool that never returns would hold it for ever.
        threading.Thread(
            target=lambda: self._finish(job, execution.run(load)), name="hookline-run", daemon=True
        ).start()

    def _spawn(self, work: Callable[..., Any], *args: Any) -> None:
        def run() -> None:
            try:
                work(*args)
            finally:
                self._threads.discard(thread)

        thread = threading.Thread(target=run, name="hookline-task", daemon=True)
        thread.start()
        self._threads.add(thread)
        if not thread.is_alive():
            self._threads.discard(thread)

    def _give_up(self, job: _Job) -> None:
        spans = job.execution.recorder.spans
        in_tool = any(span.kind == "tool" and span.status == "running" for span in list(spans))
        if not job.settled.wait(STOP_GRACE_SECONDS if in_tool else STOP_GRACE_SECONDS / 8):
            job.execution.abandon()
            self._finish(job, Ending("stopped"))

    def _finish(self, job: _Job, ending: Ending) -> None:
        execution = job.execution
        with job.lock:
            if job.ending and not job.fault:
                return
            job.ending = ending = job.ending or ending
            execution.recorder.abandon()
            if ending.status == "paused" and execution.context is not None:
                self._paused_contexts[execution.row.id] = execution.context
            try:
                self._store(execution, ending)
            except StorageError as fault:
                job.fault = fault
            else:
                job.fault = None
                self._release(job)
            execution.feed.close()
            job.settled.set()

    def _store(self, execution: Execution, ending: Ending) -> None:
        with suppress(Disowned):
            try:
                execution.ledger.commit(ending)
            except StorageError:
                raise
            except Exception as error:
                text = f"The agent's state could not be saved: {describe(error)}"
                execution.ledger.commit(Ending("failed", text, "agent", keep_state=False))

    def _release(self, job: _Job) -> None:
        execution, run_id = job.execution, job.execution.row.id
        completed = job.ending and job.ending.status == "completed"
        warm = _reusable(execution) if completed and execution.row.origin == "chat" else None
        with self._lock:
            # Another thread may already have resumed the run.
            if self._jobs.get(run_id) is job:
                del self._jobs[run_id]
            if warm:
                self._warm[run_id] = warm
                if len(self._warm) > _WARM_THREADS:
                    self._warm.popitem(last=False)
        for listener in self._listeners:
            self._spawn(harmless(listener), run_id)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            if self._jobs:
                with suppress(StorageError):
                    self._tend()

    def _tend(self) -> None:
        with self._db.read() as connection:
            asked = [row.id for row in runs.running(connection) if row.stop_requested]
        for run_id in asked:
            self.stop(run_id)
        for job in list(self._jobs.values()):
            if job.fault and job.ending:
                self._finish(job, job.ending)
            elif time.monotonic() - job.began > _WATCH_SECONDS:
                try:
                    harmless(job.execution.ledger.show_progress)()
                except Disowned as halt:
                    job.execution.halt(halt)


@harmless
def _reusable(execution: Execution) -> loading.Reusable:
    versions = execution.packer.versions.take(execution.values.get("messages", [])).versions
    return {version.key: version for version in versions if version.key and version.exact}
