"""The one facade that pages, commands and scripts call."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, cast

from agent_lib.agents.settings import load_settings
from agent_lib.api.access.rights import Rights
from agent_lib.api.access.view import View
from agent_lib.api.agents import Agents
from agent_lib.api.approvals import Approvals
from agent_lib.api.checks import Checks
from agent_lib.api.comparisons import Comparisons
from agent_lib.api.exports import Exports
from agent_lib.api.memories import Memories
from agent_lib.api.runs import Runs
from agent_lib.api.services import Services
from agent_lib.api.sign_outs import SignOuts
from agent_lib.api.threads import Threads
from agent_lib.api.traces import Traces
from agent_lib.api.usage import UsageReports
from agent_lib.records.errors import InvalidInput, StorageError
from agent_lib.records.people import Person
from agent_lib.records.runs import Run
from agent_lib.storage import people
from agent_lib.storage.database import Database

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent
    from agent_lib.tracing.blueprint import Graph


class Hookline:
    """Runs agents and reads back what they did. One instance can be shared between threads.

    `db` is the path of a SQLite file, `"memory"` or a `postgresql://` URL. By default it comes
    from the settings.
    """

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self.settings = load_settings()
        database = Database(self.settings.db if db is None else db)
        self._services = services = Services(self.settings, database)
        self.agents = Agents(lambda: services.registry, self.settings)
        self.approvals = Approvals(services)
        self.checks = Checks(services)
        self.comparisons = Comparisons(services)
        self.exports = Exports(services)
        self.memories = Memories(database)
        self.runs = Runs(services)
        self.sign_outs = SignOuts(services)
        self.threads = Threads(services)
        self.traces = Traces(services)
        self.usage = UsageReports(services)
        with suppress(StorageError):  # A database that cannot be written can still be read.
            services.recover()

    def for_person(self, person: Person) -> "Hookline":
        """The same sections, kept to what this person may see and do. The rest is `Forbidden`."""
        return cast(Hookline, View(self, Rights(self._services.db, person)))

    def ping(self) -> None:
        """Raise `StorageError` unless the database answers."""
        self._services.db.fetch(lambda connection: people.person_of(connection, "thread", ""))

    def load(self, target: "str | os.PathLike[str] | Graph") -> "Agent":
        """Load an agent: a name, `file.py:attr`, `module:attr`, a `langgraph.json` or a graph."""
        if isinstance(target, str | os.PathLike):
            return self._services.registry.load(os.fspath(target))
        return self._services.registry.adopt(target)

    def ask(
        self,
        agent: "Agent | str | None",
        text: str,
        *,
        thread_id: str | None = None,
        context: Any = None,
        state: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Run:
        """Run one turn, until it ends or pauses. `options` are those of `runs.start`."""
        run = self.runs.start(
            agent, text, thread_id=thread_id, context=context, state=state, **options
        )
        return self.runs.wait(run.run_id)

    @contextmanager
    def record(self) -> Iterator[list[str]]:
        """Trace every graph that is invoked inside the block. Gives the list of their run ids.

        Call `instrument()` before the agents are built, or their hooks are not seen.
        """
        from agent_lib.runs.recording_session import RecordingSession
        from agent_lib.tracing.graph_calls import watching
        from agent_lib.tracing.instrument import instrument

        services = self._services
        instrument()
        session = RecordingSession(services.db, services.owner, services.listeners)
        with closing(session), watching(session.begin):
            yield session.run_ids

    def work(self, concurrency: int = 32, ready: Callable[[], None] = lambda: None) -> None:
        """Be a worker until SIGINT or SIGTERM, then give the runs in progress time to end."""
        services = self._services
        if (queue := services.queue) is None:
            raise InvalidInput(
                "Nothing is queued for a worker unless workers = true is in hookline.toml, or "
                "HOOKLINE_WORKERS=true is set, for dashboards and workers alike."
            )
        from agent_lib.runs.worker import work

        executor = services.executor
        services.start_upkeep()
        ready()
        work(queue, executor, services.agent_at, concurrency)
        executor.drain()

    def start_upkeep(self) -> None:
        """Keep recovering crashed runs and expiring approvals in the background, until `close`."""
        self._services.start_upkeep()

    def close(self) -> None:
        """Stop this instance's runs and release the database."""
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
