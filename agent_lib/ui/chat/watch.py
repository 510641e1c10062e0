"""Noticing what other tabs, commands and scripts have done."""

import time
from dataclasses import dataclass, field

import streamlit as st

from agent_lib.records.errors import NotFound
from agent_lib.records.runs import Run, Thread
from agent_lib.ui import shell
from agent_lib.ui.chat import sidebar
from agent_lib.ui.chat.place import Place

_SECONDS = 1.0


@dataclass(frozen=True)
class Drawn:
    """What the page shows."""

    place: Place
    threads: list[Thread]
    head: Run | None
    problem: str | None
    at: float = field(default_factory=time.monotonic)


@st.fragment(run_every=_SECONDS)
def for_changes(drawn: Drawn) -> None:
    if time.monotonic() - drawn.at > _SECONDS / 2:
        drawn.place.address.confirm()
        if _outdated(drawn):
            st.rerun()


def _outdated(drawn: Drawn) -> bool:
    hookline, thread, head = shell.hookline(), drawn.place.thread, drawn.head
    try:
        return bool(
            sidebar.newest() != drawn.threads
            or hookline.agents.problem(drawn.place.agent) != drawn.problem
            or (thread and hookline.threads.get(thread.id) != thread)
            # A running turn has a follower of its own.
            or (head and head.status != "running" and hookline.runs.get(head.run_id) != head)
        )
    except NotFound:
        return True
