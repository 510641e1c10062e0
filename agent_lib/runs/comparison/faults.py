"""Deciding which requests fail, and making them fail."""

import asyncio
import random
import threading
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core import exceptions as errors
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from agent_lib.records.comparisons import CLIENT_RETRY, INJECTED, Fault, FaultKind
from agent_lib.records.spans import Change
from agent_lib.runs.comparison.models import label_of, name_of
from agent_lib.runs.execution import Execution
from agent_lib.tracing.model_calls import finish_reason
from agent_lib.tracing.recorder import Frame, LiveSpan

MARK = "injected by Hookline"
REFUSALS: dict[FaultKind, tuple[int, type[errors.ModelError]]] = {
    "429": (429, errors.ModelRateLimitError),
    "500": (500, errors.ModelAPIError),
    "401": (401, errors.ModelAuthenticationError),
    "overflow": (400, errors.ContextOverflowError),
}
"""The faults that are an HTTP status, and LangChain's error for each."""

_MID_STREAM = ("drop", "early-end")
_CHUNKS_BEFORE_CUT = 3
_SDKS = ("langchain_openai.", "langchain_anthropic.")

on_the_wire: ContextVar["ModelCall | None"] = ContextVar("hookline_model_call", default=None)
"""The call on whose behalf HTTP requests are being made."""


class Injector:
    """The faults of one run. Runs with the same `seed` meet them at the same requests."""

    def __init__(self, faults: Sequence[Fault], seed: str) -> None:
        self.met: set[str] = set()
        """The models that have met a fault."""
        self._faults = faults
        self._seed = seed
        self._requests: Counter[str] = Counter()
        self._claimed: set[int] = set()
        self._lock = threading.Lock()

    def due(self, model: str) -> Iterator[Fault]:
        """The faults that the model's next request meets."""
        with self._lock:
            self._requests[model] += 1
            number = self._requests[model]
        for at, fault in enumerate(self._faults):
            if fault.model == model and number <= (fault.first or number):
                dice = f"{self._seed}/{at}/{number}"
                if fault.rate is None or random.Random(dice).random() < fault.rate:
                    self.met.add(model)
                    yield fault

    def claim_span(self, frame: Frame, label: str) -> LiveSpan | None:
        """The span that the callback has just opened for a call of this model."""
        parent = frame.span and frame.span.id
        with self._lock:
            spans = [
                span
                for span in list(frame.recorder.spans)
                if (span.kind, span.status, span.parent_id) == ("model", "running", parent)
                and span.id not in self._claimed
            ]
            span = max(spans, key=lambda span: span.name == label, default=None)
            if span:
                self._claimed.add(span.id)
        return span


class ModelCall:
    """One call of a chat model, which its client may turn into several requests.

    For OpenAI and Anthropic, faults are made in the HTTP transport, so the client's own errors
    and retries are real. For other models they are raised here, as LangChain's standard errors.
    """

    def __init__(
        self, execution: Execution, injector: Injector, frame: Frame, model: BaseChatModel
    ) -> None:
        self.execution = execution
        self.fault: Fault | None = None
        """What the latest request met, other than latency."""
        self.streaming = False
        self.cut = False
        self._injector, self._frame, self._model = injector, frame, model
        self._wired = any(cls.__module__.startswith(_SDKS) for cls in type(model).__mro__)
        self._span: LiveSpan | None = None
        self._passed = 0
        self._url: str | None = None
        self._began = self._ended = 0.0
        self._failure: str | None = None

    @property
    def refused(self) -> Fault | None:
        """The fault that answers the latest request in the provider's place."""
        mid_stream = self.streaming and self.fault and self.fault.kind in _MID_STREAM
        return None if mid_stream else self.fault

    def begin_request(self, url: str = "", timeout: float | None = None) -> float:
        """Draw the request's faults. Gives the seconds to wait before going on with it."""
        self._span = self._span or self._injector.claim_span(self._frame, label_of(self._model))
        now = time.perf_counter()
        if url == self._url:
            cause = self._failure or "a broken reply"
            times = {"seconds": self._ended - self._began, "waited": now - self._ended}
            self._note(CLIENT_RETRY, f"sent the request again after {cause}", cause=cause, **times)
        self._url, self._began = url, now
        due = list(self._injector.due(name_of(self._model)))
        slow = [fault for fault in due if fault.kind == "latency"]
        self.fault = next((fault for fault in due if fault.kind != "latency"), None)
        wait = sum(fault.seconds for fault in slow)
        if timeout is not None and slow and wait >= timeout:
            self.fault, slow, wait = Fault(slow[0].model, "timeout", seconds=timeout), [], 0
        for fault in filter(None, [*slow, self.fault]):
            summary = f"injected into {fault.model}: {fault.what}"
            self._note(INJECTED, summary, kind=fault.kind, sent=fault is not self.refused)
        return wait + (self.fault.seconds if self.fault and self.fault.kind == "timeout" else 0)

    def end_request(self, failure: str | None) -> None:
        self._ended, self._failure = time.perf_counter(), failure

    @contextmanager
    def labelling(self) -> Iterator[None]:
        """A client words some errors itself, such as a timeout's."""
        try:
            yield
        except Exception as error:
            if (self.refused or self.cut) and MARK not in str(error):
                error.args = (f"{error} ({MARK})",)
            raise

    def generate(self, generate: Callable[..., ChatResult], *args: Any, **kwargs: Any) -> Any:
        self._wait()
        with self._sending():
            return generate(*args, **kwargs)

    async def agenerate(self, generate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        await self._await()
        with self._sending():
            return await generate(*args, **kwargs)

    def stream(
        self, stream: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        self.streaming = True
        self._wait()
        with closing(chunk for chunk in stream(*args, **kwargs)) as chunks:
            while not self._over():
                with self._sending():
                    chunk = next(chunks, None)
                if chunk is None:
                    break
                if self._passes(chunk):
                    yield chunk
        self._end_stream()

    async def astream(
        self, stream: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> AsyncGenerator[ChatGenerationChunk]:
        self.streaming = True
        await self._await()
        async with aclosing(stream(*args, **kwargs)) as chunks:
            while not self._over():
                with self._sending():
                    chunk = await anext(chunks, None)
                if chunk is None:
                    break
                if self._passes(chunk):
                    yield chunk
        self._end_stream()

    def _wait(self) -> None:
        if not self._wired:
            time.sleep(self.begin_request())
            self._refuse()

    async def _await(self) -> None:
        if not self._wired:
            await asyncio.sleep(self.begin_request())
            self._refuse()

    def _refuse(self) -> None:
        self.execution.check()
        if fault := self.refused:
            raise _standard_error(fault)

    @contextmanager
    def _sending(self) -> Iterator[None]:
        token = on_the_wire.set(self if self._wired else None)
        try:
            yield
        finally:
            on_the_wire.reset(token)

    def _passes(self, chunk: ChatGenerationChunk) -> bool:
        """A stream is cut after a few pieces, and before its last however short it is."""
        if self.fault and not self.cut:
            message: Any = chunk.message
            last = finish_reason(message) or (chunk.generation_info or {}).get("finish_reason")
            self.cut = self._passed >= _CHUNKS_BEFORE_CUT or bool(last)
            self._passed += bool(message.content or getattr(message, "tool_call_chunks", None))
        return not self.cut

    def _over(self) -> bool:
        """A dropped connection is read on, until the client meets the break and raises."""
        return self.cut and not (self._wired and self.fault and self.fault.kind == "drop")

    def _end_stream(self) -> None:
        if self.fault and self.fault.kind == "drop":
            raise _standard_error(self.fault)

    def _note(self, name: str, summary: str, **details: Any) -> None:
        recorder = self.execution.recorder
        span = recorder.open("guard", name, self._span or self._frame.span)
        span.changes.append(Change("guard", "state", summary, after=details))
        recorder.close(span)


def _standard_error(fault: Fault) -> errors.ModelError:
    other = errors.ModelTimeoutError if fault.kind == "timeout" else errors.ModelConnectionError
    status, kind = REFUSALS.get(fault.kind, (None, other))
    error = kind(f"{fault.what} ({MARK})")
    vars(error)["status_code"] = status
    return error
