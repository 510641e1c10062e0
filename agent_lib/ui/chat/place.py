"""Where this tab is: in a thread, or before the first message to an agent. The URL says which."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from agent_lib.records.errors import HooklineError, NotFound
from agent_lib.records.runs import Thread
from agent_lib.ui import shell
from agent_lib.ui.text import plain

_LAST = "chat_last_place"


@dataclass(frozen=True)
class Place:
    agent: str
    thread: Thread | None = None
    missing: bool = False
    """The URL names a thread that does not exist."""

    @property
    def thread_id(self) -> str | None:
        return self.thread.id if self.thread else None

    @property
    def key(self) -> str:
        """For what a tab remembers about this place."""
        return f"thread:{self.thread.id}" if self.thread else f"agent:{self.agent}"

    @property
    def read_only(self) -> bool:
        return self.thread is not None and self.thread.origin != "chat"


def current() -> Place:
    # The navigation's link has no query, and should lead back to where the tab was.
    if not st.query_params and (last := st.session_state.get(_LAST)):
        st.query_params.from_dict(last)
    st.session_state[_LAST] = st.query_params.to_dict()
    if thread_id := st.query_params.get("thread"):
        try:
            thread = shell.hookline().threads.get(thread_id)
        except NotFound:
            return Place(shell.launch().agent, missing=True)
        return Place(thread.agent, thread)
    return Place(st.query_params.get("agent") or shell.launch().agent)


def open_thread(thread_id: str) -> None:
    if st.query_params.get("thread") != thread_id:
        st.query_params.from_dict({"thread": thread_id})


def new_chat(agent: str) -> None:
    st.query_params.from_dict({"agent": agent})


def attempt(action: Callable[..., object], *args: Any) -> bool:
    """Run a button's action, which may be refused because another tab got there first."""
    try:
        action(*args)
    except HooklineError as error:
        st.toast(plain(str(error)), icon=":material/error:", duration="long")
        return False
    return True
