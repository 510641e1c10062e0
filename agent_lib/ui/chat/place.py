"""Where this tab is: in a thread, or before the first message to an agent. The URL says which."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from agent_lib.records.errors import HooklineError, NotFound
from agent_lib.records.runs import Thread
from agent_lib.ui import shell
from agent_lib.ui.text import plain

SEARCH = "chat_search"
_ADDRESS = "chat_address"


class Address:
    """The page's query. A rerun that was asked for before it changed still brings the old one."""

    def __init__(self) -> None:
        self._query: dict[str, str] = {}
        self._left: list[dict[str, str]] = []

    def go(self, **query: str) -> None:
        self._left.append(self._query)
        self._query = query

    def settle(self) -> dict[str, str]:
        given = st.query_params.to_dict()
        # Streamlit drops a widget's state while another page shows. The navigation's link from
        # there has no query, and should lead back to where the tab was.
        returning = not given and SEARCH not in st.session_state
        if not returning and given not in self._left:
            self._query = given
        if given != self._query:
            self._left.append(given)
        return self._query

    def publish(self) -> None:
        if st.query_params.to_dict() != self._query:
            st.query_params.from_dict(self._query)

    def confirm(self) -> None:
        """Call this in a rerun that the browser asked for. From then on, Back works."""
        if st.query_params.to_dict() == self._query:
            self._left.clear()


@dataclass(frozen=True)
class Place:
    address: Address
    agent: str
    thread: Thread | None = None
    missing: bool = False
    """The URL names a thread that does not exist."""

    def open_thread(self, thread_id: str) -> None:
        self.address.go(thread=thread_id)

    def new_chat(self, agent: str | None = None) -> None:
        self.address.go(agent=agent or self.agent)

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
    address: Address = st.session_state.setdefault(_ADDRESS, Address())
    query = address.settle()
    if thread_id := query.get("thread"):
        try:
            thread = shell.hookline().threads.get(thread_id)
        except NotFound:
            return Place(address, shell.launch().agent, missing=True)
        return Place(address, thread.agent, thread)
    return Place(address, query.get("agent") or shell.launch().agent)


def attempt(action: Callable[..., object], *args: Any) -> None:
    succeeds(action, *args)


def succeeds(action: Callable[..., object], *args: Any) -> bool:
    """Run a button's action, which may be refused because another tab got there first."""
    try:
        action(*args)
    except HooklineError as error:
        st.toast(plain(str(error)), icon=":material/error:", duration="long")
        return False
    return True
