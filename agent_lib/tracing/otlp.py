"""Sending stored spans to an OpenTelemetry collector. It needs the `otel` extra."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from agent_lib.records.errors import HooklineError
from agent_lib.records.messages import Message
from agent_lib.records.runs import Run
from agent_lib.records.spans import ModelRequest, Span
from agent_lib.tracing.genai import Attributes, describe_run, describe_span

_BATCH_CHARACTERS = 1_000_000

# Hookline reports its own failures, once. The log of a user's exporter is left as it is.
_sending = ContextVar("hookline_sending", default=False)
logging.getLogger(OTLPSpanExporter.__module__).addFilter(lambda _: not _sending.get())


class _Session(requests.Session):
    """Keeps the reason for a failure, and spares a collector that is down the SDK's retries."""

    fault = ""

    def request(self, *args: Any, **options: Any) -> requests.Response:
        try:
            response = super().request(*args, **options)
        except requests.RequestException as error:
            late = isinstance(error, requests.Timeout)
            self.fault = "did not answer in time" if late else "could not be reached"
            raise HooklineError(f"the collector {self.fault}") from None
        self.fault = f"answered with HTTP {response.status_code}"
        return response


class _Ids(IdGenerator):
    """The same run gets the same ids in every process, so its stretches join into one trace."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.label = ""

    def generate_trace_id(self) -> int:
        return self.number("trace", 16)

    def generate_span_id(self) -> int:
        return self.number(self.label, 8)

    def number(self, label: str, size: int) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.run_id}/{label}".encode()).digest()[:size])


class Collector:
    def __init__(self, url: str, content: bool) -> None:
        self._url, self._content = url, content
        name = os.environ.get("OTEL_SERVICE_NAME") or "hookline"
        self._resource = Resource.create({"service.name": name})

    def send(
        self,
        run: Run,
        spans: Sequence[Span],
        transcript: Sequence[Message],
        request: Callable[[Span], ModelRequest],
    ) -> None:
        """Send one stretch of a run. A later stretch hangs under the first."""
        session = _Session()
        exporter = OTLPSpanExporter(self._url, session=session)
        token = _sending.set(True)
        try:
            for batch in _batches(self._build(run, spans, transcript, request)):
                if exporter.export(batch) is not SpanExportResult.SUCCESS:
                    fault = session.fault or "could not be sent them"
                    raise HooklineError(f"The OTLP collector {self._url} {fault}.")
        finally:
            _sending.reset(token)
            exporter.shutdown()  # type: ignore[no-untyped-call]

    def _build(
        self,
        run: Run,
        spans: Sequence[Span],
        transcript: Sequence[Message],
        request: Callable[[Span], ModelRequest],
    ) -> Iterator[ReadableSpan]:
        ids = _Ids(run.run_id)
        # A provider of its own, so that the user's global one is neither used nor replaced.
        provider = TracerProvider(ALWAYS_ON, self._resource, False, id_generator=ids)
        tracer = provider.get_tracer("hookline")

        def build(
            label: str,
            parent: str | None,
            described: tuple[str, Attributes],
            times: tuple[float, float],
            error: str | None,
        ) -> ReadableSpan:
            name, attributes = described
            ids.label = label
            calls_out = attributes.get("gen_ai.operation.name") == "chat"
            made = tracer.start_span(
                name,
                _under(ids, parent),
                trace.SpanKind.CLIENT if calls_out else trace.SpanKind.INTERNAL,
                {key: value for key, value in attributes.items() if value is not None},
                start_time=round(times[0] * 1e9),
            )
            if not isinstance(made, ReadableSpan):
                raise HooklineError("OTEL_SDK_DISABLED is set, so no spans can be sent.")
            if attributes["error.type"]:
                made.set_status(trace.StatusCode.ERROR, error if self._content else None)
            made.end(round(times[1] * 1e9))
            return made

        first = spans[0].id if spans else 1
        root = f"run from {first}"
        start = run.started_at if first == 1 else spans[0].start
        end = max((span.end or span.start for span in spans), default=run.ended_at or start)
        described = describe_run(run, transcript if self._content else None)
        yield build(root, None if first == 1 else "run from 1", described, (start, end), run.error)
        for span in spans:
            sent = request(span) if span.model and span.model.request_key else None
            parent = root if span.parent_id is None else str(span.parent_id)
            times = span.start, span.end or end
            yield build(
                str(span.id), parent, describe_span(span, sent, self._content), times, span.error
            )


def _under(ids: _Ids, label: str | None) -> Context:
    if label is None:
        return Context()
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(ids.generate_trace_id(), ids.number(label, 8), False, sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _batches(spans: Iterator[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    batch: list[ReadableSpan] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += sum(len(key) + len(str(value)) for key, value in (span.attributes or {}).items())
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
