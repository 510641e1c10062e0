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
    after: dict[str, str]
    expires: float = math.inf


def change(values: dict[str, object]) -> None:
    """For a widget's callback. An empty value removes its parameter."""
    before = st.query_params.to_dict()
    after = {name: str(value) for name, value in (before | values).items() if value}
    st.session_state[_KEPT] = _Change(before, after)
    st.query_params.from_dict(after)


@contextmanager
def held() -> Iterator[None]:
    """Draw the page inside this."""
    last: _Change | None = st.session_state.get(_KEPT)
    if last and time.monotonic() < last.expires and st.query_params.to_dict() == last.before:
        st.query_params.from_dict(last.after)
    yield
    if last:
        last.expires = min(last.expires, time.monotonic() + _ECHO_SECONDS)
