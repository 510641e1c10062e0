"""Noticing the graphs that a user's own script invokes while `Hookline.record()` is on."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Protocol

from agent_lib.tracing.blueprint import Graph
from agent_lib.tracing.model_calls import ModelCalls, handler
from agent_lib.tracing.recorder import Frame, current, harmless


class Observer(Protocol):
    calls: ModelCalls

    def finish(self, error: BaseException | None) -> None: ...


Watcher = Callable[[Graph, Any, Any], Observer]
"""Takes a graph, its input and its config."""

_own: ContextVar[Watcher | None] = ContextVar("hookline_watcher", default=None)
# Threads do not inherit context variables, so those that a script starts use the latest watcher.
_all: list[Watcher] = []


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _own.set(watcher)
    _all.append(watcher)
    try:
        yield
    finally:
        _all.remove(watcher)
        _own.reset(token)


class RecordedBy:
    """Records what runs inside the block."""

    def __init__(self, calls: ModelCalls, frame: Frame | None = None) -> None:
        self._calls = calls
        self._frame = frame or Frame(calls.recorder)

    def __enter__(self) -> None:
        self._tokens = current.set(self._frame), handler.set(self._calls)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        current.reset(self._tokens[0])
        handler.reset(self._tokens[1])


def watch_submit(original: Callable[..., Any]) -> Callable[..., Any]:
    """A thread pool passes no context on, so the calls that a tool fans out would go unseen."""

    @wraps(original)
    def submit(pool: Any, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        frame, calls = current.get(), handler.get()
        if frame is None or not frame.aside or calls is None:
            return original(pool, work, *args, **kwargs)

        def recorded() -> Any:
            with RecordedBy(calls, frame):
                return work(*args, **kwargs)

        return original(pool, recorded)

    return submit


@harmless
def _observe(graph: Graph, given: Any, config: Any) -> Observer | None:
    if not _all or current.get() is not None:
        return None
    return (_own.get() or _all[-1])(graph, given, config)


@contextmanager
def _finishing(observer: Observer) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        harmless(observer.finish)(error)
        raise
    harmless(observer.finish)(None)


_DONE = object()

# A generator shares its caller's context, so recording is on only while it is being advanced.


def watch_stream(original: Callable[..., Generator[Any]]) -> Callable[..., Iterator[Any]]:
    @wraps(original)
    def stream(graph: Graph, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        items = original(graph, input, config, **options)
        if (observer := _observe(graph, input, config)) is None:
            yield from items
            return
        recorded = RecordedBy(observer.calls)
        with _finishing(observer), closing(items):
            while True:
                with recorded:
                    item = next(items, _DONE)
                if item is _DONE:
                    return
                yield item

    return stream


def watch_astream(
    original: Callable[..., AsyncGenerator[Any]],
) -> Callable[..., AsyncIterator[Any]]:
    async def observed(items: AsyncGenerator[Any], *call: Any) -> AsyncIterator[Any]:
        async with aclosing(items):
            if (observer := _observe(*call)) is None:
                async for item in items:
                    yield item
                return
            with _finishing(observer):
                while True:
                    with RecordedBy(observer.calls):
                        item = await anext(items, _DONE)
                    if item is _DONE:
                        return
                    yield item

    @wraps(original)
    def astream(graph: Graph, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        items = original(graph, input, config, **options)
        return observed(items, graph, input, config) if _all else items

    return astream
