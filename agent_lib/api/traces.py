"""Finding runs, and reading what was recorded of them."""

from collections.abc import Hashable

from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.records.errors import NotFound
from agent_lib.records.runs import Outline, Run, Trace
from agent_lib.records.spans import ModelRequest, Span
from agent_lib.storage import approvals, run_search, run_state, runs, traces
from agent_lib.storage.run_search import Facet, RunFilter
from agent_lib.storage.run_state import RunState
from agent_lib.storage.thread_traces import ThreadTraces
from agent_lib.tracing.context_size import ContextGrowth, growth_of

__all__ = ["RunFilter", "RunState", "Traces"]


class Traces(Section):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db

    def find(
        self, wanted: RunFilter | None = None, *, limit: int = 20, offset: int = 0
    ) -> list[Run]:
        """Newest first."""
        with self._db.read() as connection:
            rows = run_search.find(connection, wanted or RunFilter(), self._only, limit, offset)
            return runs.records_of(connection, rows)

    def names(self, facet: Facet) -> list[str]:
        """What stored runs can be filtered by, in alphabetical order."""
        with self._db.read() as connection:
            return run_search.values_of(connection, facet, self._only)

    def next_turn(self, run_id: str) -> str | None:
        with self._db.read() as connection:
            return run_search.next_turn(connection, runs.row_of(connection, run_id))

    def get(self, run_id: str) -> Trace:
        with self._db.read() as connection:
            row = runs.row_of(connection, run_id)
            return Trace(runs.records_of(connection, [row])[0], traces.spans_of(connection, row))

    def revision(self, run_id: str) -> Hashable:
        """A value that is quick to get, and that changes whenever the run's trace does."""
        with self._db.read() as connection:
            status = runs.row_of(connection, run_id).status
            pending = len(approvals.pending_of(connection, run_id))
            return run_id, status, pending, traces.next_part(connection, run_id)

    def request(self, run_id: str, span: Span) -> ModelRequest:
        """Exactly what a model attempt received."""
        if span.model is None or span.model.request_key is None:
            raise NotFound(f"Span {span.id} of run {run_id} has no model request.")
        with self._db.read() as connection:
            thread_id = runs.row_of(connection, run_id).thread_id
            return traces.request_of(connection, thread_id, span.model.request_key)

    def outline(self, run_id: str) -> Outline:
        with self._db.read() as connection:
            return traces.outline_of(connection, runs.row_of(connection, run_id))

    def context_growth(self, run_id: str, *, turns: int = 500) -> ContextGrowth:
        """The size of each request in the run's thread, and each middleware's part in that."""
        with self._db.read() as connection:
            thread = ThreadTraces(connection, runs.row_of(connection, run_id))
            return growth_of(thread.around(turns), thread.request)

    def state(self, run_id: str) -> RunState:
        """The run's context, and the agent's state as the run left it."""
        with self._db.read() as connection:
            return run_state.state_of(connection, runs.row_of(connection, run_id))
