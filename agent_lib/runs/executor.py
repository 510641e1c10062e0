"""Owns this process's runs. Pages only follow them, so no click or closed tab ends one."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage

from agent_lib.agents.agent import Agent
from agent_lib.agents.settings import Settings
from agent_lib.records.errors import HooklineError, StorageError
from agent_lib.records.events import Event
from agent_lib.records.runs import Failure
from agent_lib.runs import loading
from agent_lib.runs.closing import end_run
from agent_lib.runs.execution import Execution, GuardsFactory
from agent_lib.runs.guards import Guards
from agent_lib.runs.job import Job
from agent_lib.runs.opening import Request, check_inputs, new_id, open_run
from agent_lib.storage import runs
from agent_lib.storage.database import Connection, Database
from agent_lib.storage.owners import QUEUE, Owner
from agent_lib.storage.packing import Leftovers, Packer
from agent_lib.storage.runs import RunRow
from agent_lib.tracing.instrument import instrument
from agent_lib.tracing.recorder import harmless
from agent_lib.tracing.redaction import scrubber_for

if TYPE_CHECKING:
    from agent_lib.storage.queue import Queue

STOP_GRACE_SECONDS = 2.0
"""How long Stop waits for a running tool before it gives the tool up as outcome unknown."""
ORPHAN_SECONDS = 5.0
_ORPHANED = "The connection to the database dropped as this turn was set going. Nothing ran."
_WATCH_SECONDS = 0.5
_WORKER_WATCH_SECONDS = 0.1
_WARM_THREADS = 8


class Executor:
    def __init__(
        self,
        db: Database,
        owner: Owner,
        settings: Settings,
        listeners: Sequence[Callable[[str], None]],
        queue: "Queue | None" = None,
    ) -> None:
        """`listeners` hear of each run that pauses or ends. With a `queue`, workers do the runs."""
        instrument()
        self._db = db
        self._owner = owner
        self._settings = settings
        self._listeners = listeners
        self._queue = queue
        self._jobs: dict[str, Job] = {}
        self._taking: set[str] = set()
        self._orphans: dict[str, float] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._telling = futures.ThreadPoolExecutor(4, "hookline-listener")
        self._warm: OrderedDict[str, Leftovers] = OrderedDict()
        # A context can hold objects and keys that are not stored.
        self._paused_contexts: dict[str, Any] = {}
        self._watcher = threading.Thread(target=self._watch, name="hookline-watch", daemon=True)
        self._watcher.start()

    def start(self, agent: Agent, request: Request, guards: GuardsFactory = Guards) -> str:
        """Store the message and set its run going. Gives the run's id."""
        if self._closed.is_set():
            raise HooklineError("This Hookline has been closed.")
        check_inputs(agent, request.context, request.state)
        packer = _packer(agent, request.thread_id)
        message = HumanMessage(request.content, id=new_id())
        queue = self._queue if request.origin == "chat" else None
        owner = self._owner.announce()
        with self._db.write() as connection:
            row = open_run(connection, agent, request, message, packer, owner)
            if queue:
                if not packer.versions.of(message).exact:
                    raw = packer.scrubber.value(request.content, pii=False)
                    runs.keep_raw_input(connection, row.id, raw)
                queue.add(connection, row)
        packer.objects.committed()
        if queue is None:
            load = partial(loading.for_message, self._db, message=message, state=request.state)
            self._launch(agent, row, packer, request.context, load, guards)
        return str(row.id)

    def claim(self, connection: Connection, run_id: str) -> None:
        """Set a paused or ended run to running. Call `resume` after the transaction."""
        runs.claim(connection, run_id, self._owner.announce())
        if self._queue:
            self._queue.add(connection, runs.row_of(connection, run_id))

    def resume(self, agent: Agent, row: RunRow) -> None:
        """Go on with a run from what is stored of it, unless it was left to a worker."""
        if row.owner == QUEUE:
            return
        packer = _packer(agent, row.thread_id)
        packer.scrubber.spare([row.context, row.state])
        context = self._paused_contexts.pop(row.id, row.context)
        load = partial(loading.from_storage, self._db)
        self._launch(agent, row, packer, context, load)

    def take(self, run_id: str, agent_at: Callable[[str, str], Agent]) -> None:
        """As a worker, take a run from the queue. Does nothing if it no longer waits there."""
        owner = self._owner.announce()
        self._taking.add(run_id)
        try:
            with self._db.write() as connection:
                if not runs.change_owned(connection, run_id, QUEUE, owner=owner):
                    return
                row = runs.row_of(connection, run_id)
            self.resume(agent_at(row.agent, row.code_version), row)
        except StorageError:
            raise
        except HooklineError as error:
            self._fail(run_id, f"A worker could not run it. {error}", "agent")
        finally:
            self._taking.discard(run_id)

    def follow(self, run_id: str) -> Iterator[Event | None] | None:
        """None if the run is not in progress in this process."""
        job = self._jobs.get(run_id)
        return job.execution.feed.follow() if job else None

    def settled(self, run_id: str) -> Future[None]:
        """Done once this process has paused or ended the run, or has failed to store that."""
        if job := self._jobs.get(run_id):
            return job.settled
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def wait(self, run_id: str) -> None:
        if job := self._jobs.get(run_id):
            job.settled.result()
            if job.fault:
                raise job.fault

    def stop(self, run_id: str) -> None:
        if job := self._jobs.get(run_id):
            job.stop(STOP_GRACE_SECONDS)

    def drain(self) -> None:
        """Give the runs in progress time to end by themselves."""
        waiting = [job.settled for job in list(self._jobs.values())]
        futures.wait(waiting, self._settings.shutdown_seconds)

    def close(self) -> None:
        """Stop every run, once its running tools have had time to finish."""
        jobs = list(self._jobs.values())
        for job in jobs:
            job.stop(self._settings.shutdown_seconds)
        futures.wait([job.settled for job in jobs])
        self._closed.set()
        self._watcher.join()
        self._telling.shutdown()

    def _launch(
        self,
        agent: Agent,
        row: RunRow,
        packer: Packer,
        context: Any,
        load: Callable[[Execution], Any],
        guards: GuardsFactory = Guards,
    ) -> None:
        if row.context_key and context == row.context:
            load = partial(loading.with_context, self._db, load)
        execution = Execution(self._db, agent, row, packer, self._settings.limits, context, guards)
        job = Job(execution, self._release)
        with self._lock:
            self._jobs[row.id] = job
            if row.origin == "chat" and (warm := self._warm.pop(row.parent_run_id, None)):
                packer.inherit(warm)
        job.start(load)

    def _release(self, job: Job) -> None:
        execution, run_id = job.execution, job.execution.row.id
        status = job.ending.status if job.ending and execution.row.origin == "chat" else None
        warm = _leftovers(execution) if status == "completed" else None
        with self._lock:
            # Another thread may already have resumed the run.
            if self._jobs.get(run_id) is job:
                del self._jobs[run_id]
                if status == "paused" and execution.context != execution.row.context:
                    self._paused_contexts[run_id] = execution.context
            if warm:
                self._warm[run_id] = warm
                if len(self._warm) > _WARM_THREADS:
                    self._warm.popitem(last=False)
        for listener in self._listeners:
            self._telling.submit(harmless(listener), run_id)

    def _watch(self) -> None:
        last = time.monotonic()
        while not self._closed.wait(_WORKER_WATCH_SECONDS if self._queue else _WATCH_SECONDS):
            with suppress(StorageError):
                for job in list(self._jobs.values()):
                    if job.execution.row.job_id:
                        job.relay(self._db)
                pause = _WATCH_SECONDS if self._jobs else ORPHAN_SECONDS / 2
                if time.monotonic() - last >= pause:
                    last = time.monotonic()
                    self._tend()

    def _tend(self) -> None:
        with self._db.read() as connection:
            mine = [row for row in runs.running(connection) if row.owner == self._owner.id]
        for row in mine:
            if row.stop_requested:
                self.stop(row.id)
        for job in list(self._jobs.values()):
            job.tend(older_than=_WATCH_SECONDS)
        # A claim can be stored although its commit seemed to fail, and then nothing launches it.
        now, busy = time.monotonic(), {*self._jobs, *self._taking}
        idle = (row.id for row in mine if row.origin != "recorded" and row.id not in busy)
        self._orphans = {run_id: self._orphans.get(run_id, now) for run_id in idle}
        for run_id, since in self._orphans.items():
            if now - since > ORPHAN_SECONDS:
                self._fail(run_id, _ORPHANED, "storage")

    def _fail(self, run_id: str, error: str, failure: Failure) -> None:
        with self._db.write() as connection:
            owned = runs.change_owned(connection, run_id, self._owner.id, draft=None)
            erase = owned and end_run(connection, run_id, "failed", error, failure)
        if erase:
            self._db.erase()


def _packer(agent: Agent, thread_id: str) -> Packer:
    return Packer(thread_id, scrubber_for(agent.graph, agent.blueprints))


@harmless
def _leftovers(execution: Execution) -> Leftovers:
    return execution.packer.leftovers(execution.values.get("messages", []))
