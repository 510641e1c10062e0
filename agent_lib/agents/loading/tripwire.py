"""Stops any graph that is invoked while the user's code is being loaded."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any

from langgraph.pregel import Pregel

from agent_lib.agents.loading.invocations import invoked_on_import
from agent_lib.agents.loading.sources import is_local
from agent_lib.records.errors import LoadError
from agent_lib.tracing.blueprint import Blueprint, blueprint_of


class Tripped(BaseException):
    """Not an `Exception`, so that the file's own `except Exception` does not carry on."""


@dataclass(eq=False)
class _Wire:
    path: Path
    blueprints: list[Blueprint]
    error: LoadError | None = None


_current: ContextVar[_Wire | None] = ContextVar("tripwire", default=None)
_armed: list[_Wire] = []


@contextmanager
def tripwire(path: Path, blueprints: list[Blueprint]) -> Iterator[None]:
    """Raise `LoadError` if the block invokes a graph. Runs in other threads are unaffected."""
    _install()
    wire = _Wire(path, blueprints)
    token = _current.set(wire)
    _armed.append(wire)
    try:
        yield
    finally:
        _armed.remove(wire)
        _current.reset(token)
        if wire.error:
            raise wire.error from None


@cache
def _install() -> None:
    for name in ("stream", "astream"):
        setattr(Pregel, name, _guarded(getattr(Pregel, name)))


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def guarded(graph: Any, *args: Any, **kwargs: Any) -> Any:
        for wire in tuple(_armed):
            # Threads that the file starts inherit no context, but its agents give them away.
            if wire is _current.get() or blueprint_of(graph) in wire.blueprints:
                wire.error = wire.error or _blame(wire.path)
                raise Tripped
        return method(graph, *args, **kwargs)

    return guarded


def _blame(path: Path) -> LoadError:
    """Name the innermost top-level line of the user's, which is the one to move."""
    stack = traceback.extract_stack()
    here = Path(__file__)
    files = (Path(frame.filename) for frame in stack)
    loading = [n for n, file in enumerate(files) if file.parent == here.parent and file != here]
    frames = [
        frame
        for frame in stack[loading[-1] if loading else 0 :]
        if not frame.filename.startswith("<") and is_local(Path(frame.filename))
    ]
    for frame in reversed([f for f in frames if f.name == "<module>"] or frames):
        return invoked_on_import(Path(frame.filename), frame.lineno or 0)
    return invoked_on_import(path, None)
