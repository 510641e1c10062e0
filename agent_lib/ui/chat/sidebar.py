"""The list of threads, and the choice of agent."""

import streamlit as st

from agent_lib.records.runs import Thread
from agent_lib.records.wording import excerpt
from agent_lib.ui import shell
from agent_lib.ui.chat import heading
from agent_lib.ui.chat.place import SEARCH, Place
from agent_lib.ui.text import plain

PAGE = 20
_AGENT = "chat_agent"
_FOUND = "chat_found"
_SHOWN = "chat_threads_shown"


def newest() -> list[Thread]:
    """One more than the list shows, which tells whether there are more."""
    return shell.hookline().threads.recent(limit=st.session_state.get(_SHOWN, PAGE) + 1)


def thread_list(place: Place, threads: list[Thread]) -> None:
    st.button(
        "New chat",
        icon=":material/edit_square:",
        width="stretch",
        on_click=place.new_chat,
    )
    search = st.text_input(
        "Search threads",
        key=SEARCH,
        type="search",
        placeholder="Search threads",
        label_visibility="collapsed",
        live=True,
    ).strip()
    shown = st.session_state.get(_SHOWN, PAGE)
    if search:
        threads = _found(search, shown, threads)
    if not threads:
        st.caption("No thread holds all these words." if search else "Your threads will be here.")
    listed = threads[:shown]
    if place.thread and not search and all(each.id != place.thread_id for each in listed):
        listed.insert(0, place.thread)
    with st.container(gap=None, key="threads"):
        for thread in listed:
            title, here = plain(excerpt(thread.title, 60)), thread.id == place.thread_id
            st.button(
                f":primary[**{title}**]" if here else title,
                f"thread_{thread.id}",
                type="tertiary",
                icon=":material/terminal:" if thread.origin == "recorded" else None,
                wrap=False,
                on_click=place.open_thread,
                args=(thread.id,),
            )
            if here:
                heading.actions(place, thread)
                st.space("xsmall")
    if len(threads) > shown:
        st.button("More threads", on_click=st.session_state.update, args=({_SHOWN: shown + PAGE},))


def agent_picker(place: Place) -> None:
    st.session_state[_AGENT] = place.agent
    st.selectbox(
        "Agent",
        list(dict.fromkeys([*shell.hookline().agents.names(), place.agent])),
        key=_AGENT,
        help="A thread belongs to one agent, so choosing another starts a new chat.",
        on_change=lambda: place.new_chat(st.session_state[_AGENT]),
    )


def _found(search: str, shown: int, newest: list[Thread]) -> list[Thread]:
    """A search may read every run's text, so it is repeated only once a thread has changed."""
    question = search, shown, newest
    asked, found = st.session_state.get(_FOUND, (None, []))
    if asked != question:
        found = shell.hookline().threads.recent(search=search, limit=shown + 1)
        st.session_state[_FOUND] = question, found
    return list(found)
