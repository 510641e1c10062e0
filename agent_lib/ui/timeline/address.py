"""Changing the page's query parameters so that the change holds.

A rerun that the browser asks for before it has heard of a change still carries the old address,
and would undo the change.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import streamlit as st

_KEPT = "timeline-address"
_ECHO_SECONDS = 1.0


@dataclass
class _Change:
    before: dict[str, str]
    values: dict[str, object]
    expires: float = math.inf


def change(values: dict[str, object]) -> None:
    """For a widget's callback. An empty value removes its parameter."""
    st.session_state[_KEPT] = _Change(st.query_params.to_dict(), values)
    _apply(values)


def _apply(values: dict[str, object]) -> None:
    # Streamlit refuses a write to a parameter that a widget is bound to, so the rest is left alone.
    st.query_params.update({name: str(value) for name, value in values.items() if value})
    for name, value in values.items():
        if not value:
            st.query_params.pop(name, None)


@contextmanager
def held() -> Iterator[None]:
    """Draw the page inside this."""
    last: _Change | None = st.session_state.get(_KEPT)
    if last and time.monotonic() < last.expires and st.query_params.to_dict() == last.before:
        _apply(last.values)
    yield
    if last:
        last.expires = min(last.expires, time.monotonic() + _ECHO_SECONDS)
