"""Turns of W under one tracer, set up as its own documentation says, or under none."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from benchmarks.remote import serve


class Tracer:
    def __init__(self, name: str, sink: str) -> None:
        self._callbacks: list[Any] = []
        self._flush: Callable[[], object] = lambda: None
        self._around: Callable[[], AbstractContextManager[list[str]]] = lambda: nullcontext([])
        self._run_ids: list[str] = []
        self._asked = 0
        if name != "bare":
            getattr(self, f"_{name.lower()}")(sink)
        from benchmarks import agents

        self._agents = agents
        self._graph = agents.w()

    def turns(self, count: int, earlier: int, thread_id: str | None) -> float:
        """CPU seconds a turn, on all of this process's threads, up to the end of the flush."""
        numbers = range(self._asked, self._asked + count)
        self._asked += count
        inputs = [
            {"messages": [*self._agents.history(earlier), ("user", self._agents.question(number))]}
            for number in numbers
        ]
        config: dict[str, Any] = {"callbacks": self._callbacks} if self._callbacks else {}
        if thread_id:
            config["configurable"] = {"thread_id": thread_id}
        began = time.process_time()
        with self._around() as self._run_ids:
            while inputs:
                messages = self._graph.invoke(inputs.pop(), config)["messages"]
                assert len(messages) == earlier + 4
        self._flush()
        return (time.process_time() - began) / count

    def stored(self) -> list[Counter[str]]:
        """For Hookline: the kinds of span that the database holds for each of the last turns."""
        traces = map(self._opened.traces.get, self._run_ids)
        return [Counter(span.kind for span in trace.spans) for trace in traces]

    def _hookline(self, sink: str) -> None:
        from agent_lib import Hookline, instrument

        instrument()
        self._opened = Hookline(db=f"tracing-{os.getpid()}.db")
        self._around = self._opened.record
        self.close = self._opened.close

    def _openinference(self, sink: str) -> None:
        from openinference.instrumentation.langchain import LangChainInstrumentor
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        # It warns of each attribute past its limit, and printing that is no part of tracing.
        logging.getLogger("opentelemetry.attributes").setLevel(logging.ERROR)
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sink}/v1/traces")))
        LangChainInstrumentor().instrument(tracer_provider=provider)
        self._flush = provider.force_flush

    def _langfuse(self, sink: str) -> None:
        from langfuse import Langfuse
        from langfuse.langchain import CallbackHandler

        client = Langfuse(public_key="pk-benchmark", secret_key="sk-benchmark", base_url=sink)
        self._callbacks = [CallbackHandler()]
        self._flush = client.flush

    def _langsmith(self, sink: str) -> None:
        os.environ.update(
            LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=sink, LANGSMITH_API_KEY="benchmark"
        )
        from langchain_core.tracers.langchain import wait_for_all_tracers

        self._flush = wait_for_all_tracers


if __name__ == "__main__":
    serve(Tracer)
