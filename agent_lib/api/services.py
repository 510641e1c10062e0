"""What the facade's sections share. The parts that need LangChain are made on first use."""

import getpass
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from agent_lib.agents.settings import Settings
from agent_lib.records.errors import AgentChanged, InvalidInput
from agent_lib.runs.recovery import recover
from agent_lib.storage import runs
from agent_lib.storage.database import Database
from agent_lib.storage.owners import Owner
from agent_lib.storage.sqlite import Sqlite

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent
    from agent_lib.agents.registry import Registry
    from agent_lib.runs.executor import Executor
    from agent_lib.storage.queue import Queue

_UPKEEP_SECONDS = 2.0


class Services:
    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings = settings
        self.db = db
        self.owner = Owner(db)
        self.listeners: list[Callable[[str], None]] = []
        """Called with the id of each run of this process that has paused or ended."""
        self.chores: list[Callable[[], None]] = [self.recover]
        """Called every few seconds once `start_upkeep` has been."""
        self.closers: list[Callable[[], None]] = []
        self.running: Executor | None = None
        """The executor, if this process has needed one."""
        self._registry: Registry | None = None
        self._queue: Queue | None = None
        self._lock = threading.RLock()
        self._polling = threading.Lock()
        self._polled: tuple[float, set[str]] = (0.0, set())
        self._closed = threading.Event()
        self._upkeep: threading.Thread | None = None

    @property
    def registry(self) -> "Registry":
        with self._lock:
            if self._registry is None:
                from agent_lib.agents.registry import Registry

                self._registry = Registry(self.settings, self.db)
            return self._registry

    @property
    def executor(self) -> "Executor":
        with self._lock:
            if self.running is None:
                from agent_lib.runs.executor import Executor

                self.running = Executor(
                    self.db, self.owner, self.settings, self.listeners, self.queue
                )
            return self.running

    @property
    def queue(self) -> "Queue | None":
        """None unless runs are left to workers."""
        if self.settings.workers and self._queue is None:
            if isinstance(self.db.backend, Sqlite):
                raise InvalidInput(
                    "Workers need Postgres. Pass --db postgresql://…, or take out workers = true."
                )
            from agent_lib.storage.queue import Queue

            self._queue = Queue(self.db, self.db.backend)
        return self._queue

    @property
    def person(self) -> str:
        """Whom the approval history names."""
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container may run as a user with no name.
            return "local user"

    def agent_at(self, name: str, version: str) -> "Agent":
        """The very definition that a run began on."""
        from agent_lib.agents.variants import ON_MODEL, on_model

        base, _, model = version.partition(ON_MODEL)
        if (agent := self.registry.at(name, base)) is None:
            current = self.registry.get(name)
            raise AgentChanged(
                f"{name} has changed since this run began (version {base}, now {current.version}), "
                "so the run cannot go on. Put the old code back, or close the run."
            )
        return on_model(agent, self.registry.models, model) if model else agent

    def loaded(self, name: str, version: str) -> "Agent | None":
        """That version, if having it needs none of a user's code that is not imported yet."""
        registry = self._registry
        return registry.at(name, version) if registry and not registry.dormant(name) else None

    def running_ids(self, max_age: float) -> set[str]:
        """The runs in progress in any process. All who wait for one share the query."""
        with self._polling:
            if time.monotonic() - self._polled[0] > max_age:
                self._polled = time.monotonic(), {row.id for row in self.db.fetch(runs.running)}
            return self._polled[1]

    def recover(self) -> None:
        recover(self.db, self.owner)

    def start_upkeep(self) -> None:
        with self._lock:
            if self._upkeep is None:
                self._upkeep = threading.Thread(target=self._keep_up, daemon=True)
                self._upkeep.start()

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        if self._upkeep:
            self._upkeep.join()
        for closer in self.closers:
            closer()
        if self.running:
            self.running.close()
        if self._registry:
            self._registry.close()
        self.owner.retire()
        self.db.close()

    def _keep_up(self) -> None:
        while not self._closed.wait(_UPKEEP_SECONDS):
            for chore in self.chores:
                try:
                    chore()
                except Exception as error:
                    logging.getLogger("hookline").warning("Upkeep failed: %s", error)
