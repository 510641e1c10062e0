"""A run as JSON, and as OpenTelemetry spans."""

import hashlib
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agent_lib.api.services import Services
from agent_lib.api.traces import Traces
from agent_lib.records.errors import HooklineError, InvalidInput
from agent_lib.records.messages import Message
from agent_lib.storage import approvals, exports, runs, threads
from agent_lib.storage.unpacking import Reader
from agent_lib.tracing.genai import as_json
from agent_lib.tracing.outbox import Outbox

if TYPE_CHECKING:
    from agent_lib.tracing.otlp import Collector

FORMAT = 1
_TRACES_PATH = "/v1/traces"


class Exports:
    def __init__(self, services: Services) -> None:
        self._db = services.db
        self._settings = services.settings.export
        self._traces = Traces(services)
        self._collectors: dict[str, Collector] = {}
        if endpoint := self._settings.otlp_endpoint:
            outbox = Outbox(self.send_otlp, lambda: self._collector(_traces_url(endpoint)))
            services.listeners.append(outbox.put)
            services.closers.append(outbox.close)

    def run_json(self, run_id: str) -> bytes:
        """All that is stored of a run, with what each model attempt received."""
        trace = self._traces.get(run_id)
        spans: list[Any] = []
        for span in trace.spans:
            attempt = span.model and asdict(span.model)
            if attempt:
                kept = attempt.pop("request_key")
                attempt["request"] = self._traces.request(run_id, span) if kept else None
            spans.append(vars(span) | {"model": attempt})
        with self._db.read() as connection:
            decisions = approvals.of_run(connection, run_id)
        document = {
            "format": FORMAT,
            "run": trace.run,
            "outline": self._traces.outline(run_id),
            "messages": self._transcript(run_id),
            "approvals": decisions,
            "spans": spans,
        }
        return as_json(document, indent=2)

    def run_ids(self, thread_id: str | None = None) -> list[str]:
        """Those of one thread or of all, oldest first."""
        with self._db.read() as connection:
            only = {} if thread_id is None else {"thread_id": threads.get(connection, thread_id).id}
            return exports.newest_runs(connection, None, **only)[::-1]

    def send_otlp(self, run_id: str, endpoint: str | None = None, *, again: bool = False) -> int:
        """Send the spans of a run that this collector has not had, and give their number.

        `again` sends them all. A run in progress is left until it pauses or ends.
        """
        url = _traces_url(endpoint or self._settings.otlp_endpoint)
        collector, name = self._collector(url), hashlib.sha256(url.encode()).hexdigest()[:16]
        with self._db.read() as connection:
            row, mark = runs.row_of(connection, run_id), exports.mark_of(connection, run_id, name)
        sent = None if again else mark
        if sent is not None and sent >= row.span_count:
            return 0
        trace = self._traces.get(run_id)
        spans = [span for span in trace.spans if span.id > (sent or 0)]
        if trace.run.status == "running" or (sent is not None and not spans):
            return 0
        request = partial(self._traces.request, run_id)
        collector.send(trace.run, spans, self._transcript(run_id), request)
        with self._db.write() as connection:
            exports.move_mark(connection, run_id, name, spans[-1].id if spans else 0)
        return len(spans) + 1

    def _transcript(self, run_id: str) -> list[Message]:
        with self._db.read() as connection:
            row = runs.row_of(connection, run_id)
            return runs.transcript_of(row, Reader(connection, row.thread_id))

    def _collector(self, url: str) -> "Collector":
        if url not in self._collectors:
            try:
                from agent_lib.tracing.otlp import Collector
            except ImportError:
                raise HooklineError(
                    "OTLP export needs Hookline's otel extra: pip install '.[otel]' in its clone."
                ) from None
            self._collectors[url] = Collector(url, self._settings.otlp_content)
        return self._collectors[url]


def _traces_url(endpoint: str | None) -> str:
    if not endpoint:
        raise InvalidInput(
            "No OTLP collector is set. Pass --endpoint, or set otlp_endpoint under [export] in "
            "hookline.toml."
        )
    try:
        parts = urlsplit(endpoint.strip())
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    # Errors repeat the URL, so it may hold no secret.
    if not whole or "@" in parts.netloc or parts.query or parts.fragment:
        raise InvalidInput(
            "The OTLP endpoint must be a URL like http://localhost:4318, with no password or "
            "query. Keys go in OTEL_EXPORTER_OTLP_HEADERS."
        )
    return parts.geturl().rstrip("/").removesuffix(_TRACES_PATH) + _TRACES_PATH
