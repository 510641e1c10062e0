"""Hookline's public API. Names load on first use, because importing LangChain takes seconds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_lib.hookline import Hookline
    from agent_lib.records.errors import HooklineError
    from agent_lib.tracing.instrument import instrument

__all__ = ["Hookline", "HooklineError", "instrument"]

_HOMES = {
    "Hookline": "agent_lib.hookline",
    "HooklineError": "agent_lib.records.errors",
    "instrument": "agent_lib.tracing.instrument",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
