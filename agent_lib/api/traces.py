"""Reading what was recorded of a run."""

from agent_lib.api.services import Services
from agent_lib.records.errors import NotFound
from agent_lib.records.runs import Outline, Trace
from agent_lib.records.spans import ModelRequest, Span
from agent_lib.storage import runs, traces


class Traces:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db

    def get(self, run_id: str) -> Trace:
        with self._db.read() as connection:
            row = runs.row_of(connection, run_id)
            return Trace(runs.records_of(connection, [row])[0], traces.spans_of(connection, row))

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
