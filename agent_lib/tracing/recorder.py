"""The recorder of one run, and the context variable through which watched code finds it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from agent_lib.records.spans import Change, Hook, SpanKind, SpanStatus
from agent_lib.records.usage import Usage
from agent_lib.storage.packing import Packer
from agent_lib.tracing.policy import Halt, Policy

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("hookline")


class LiveSpan:
    """A span while its run goes on. Its changes and details hold message versions, not records."""

    __slots__ = (
        "agent",
        "changes",
        "details",
        "end",
        "error",
        "hook",
        "id",
        "kind",
        "name",
        "parent_id",
        "start",
        "status",
        "usage",
    )

    def __init__(
        self,
        id: int,
        parent_id: int | None,
        kind: SpanKind,
        name: str,
        hook: Hook | None,
        agent: str | None,
        start: float,
    ) -> None:
        self.id = id
        self.parent_id = parent_id
        self.kind = kind
        self.name = name
        self.hook = hook
        self.agent = agent
        self.start = start
        self.end: float | None = None
        self.status: SpanStatus = "running"
        self.error: str | None = None
        self.changes: list[Change] = []
        self.details: dict[str, Any] = {}
        """Fields of `ModelAttempt` or `ToolUse`."""
        self.usage: Usage | None = None


class Frame(NamedTuple):
    """Where in a run the current code is."""

    recorder: "Recorder"
    span: LiveSpan | None = None
    aside: bool = False
    """Inside a tool, or a hook's own code: a model call made here is not the agent's answer."""


current: ContextVar[Frame | None] = ContextVar("hookline_frame", default=None)


class Recorder:
    def __init__(self, packer: Packer, policy: Policy, first_id: int = 1) -> None:
        self.versions = packer.versions
        self.scrubber = packer.scrubber
        self.policy = policy
        self.spans: list[LiveSpan] = []
        self.shadows: dict[str, Any] = {}
        """The last known value of each state key."""
        self.tools_started = self.tools_ended = 0
        self._first_id = first_id
        self._unsaved: dict[int, LiveSpan] = {}
        self._lock = threading.Lock()
        self.epoch = time.time() - time.perf_counter()
        """The time at which `perf_counter` was zero."""
        self.began = self.now()

    def now(self) -> float:
        return self.epoch + time.perf_counter()

    def open(
        self,
        kind: SpanKind,
        name: str,
        parent: LiveSpan | None,
        hook: Hook | None = None,
        agent: str | None = None,
    ) -> LiveSpan:
        with self._lock:
            number = self._first_id + len(self.spans)
            span = LiveSpan(
                number, parent.id if parent else None, kind, name, hook, agent, self.now()
            )
            self.spans.append(span)
            self._unsaved[number] = span
        return span

    def close(self, span: LiveSpan, error: BaseException | None = None) -> None:
        span.end = span.end or self.now()
        span.status = status_after(error)
        if error is not None and span.status == "error":
            span.error = self.scrubber.error(describe(error))
        with self._lock:
            self._unsaved[span.id] = span

    def guard(self, name: str, summary: str, *, before: Any = None, after: Any = None) -> None:
        """Record that Hookline stepped in."""
        frame = current.get()
        span = self.open("guard", name, frame.span if frame and frame.recorder is self else None)
        span.changes.append(Change("guard", "state", summary, before, after))
        self.close(span)

    def abandon(self) -> None:
        """Close the spans of code that was cancelled or left behind."""
        for span in list(self.spans):
            if span.status == "running":
                self.close(span, Halt())

    def unsaved(self) -> list[LiveSpan]:
        """The spans that began or changed since the last call."""
        with self._lock:
            spans, self._unsaved = list(self._unsaved.values()), {}
        return spans


def status_after(error: BaseException | None) -> SpanStatus:
    if error is None or isinstance(error, ParentCommand):
        return "ok"
    if isinstance(error, GraphInterrupt):
        return "paused"
    if isinstance(error, Halt | GraphBubbleUp | asyncio.CancelledError | GeneratorExit):
        return "stopped"
    return "error"


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def harmless(function: Callable[P, T]) -> Callable[P, T | None]:
    """A fault in recording costs a detail of the trace, never the run."""

    @wraps(function)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            # The error's text may quote a message, so only its type is logged.
            log.warning("Could not record %s: %s", function.__qualname__, type(error).__name__)
            return None

    return attempt
