"""Viewing and deleting long-term memories."""

import json
from contextlib import suppress
from datetime import datetime
from urllib.parse import unquote

import streamlit as st

from agent_lib.api.memories import Memory, Namespace
from agent_lib.records.errors import NotFound
from agent_lib.ui.shell import hookline
from agent_lib.ui.text import plain, visible

_PAGE = 20
_CHARACTERS = 2_000


def memory_browser() -> None:
    memories = hookline().memories
    counts = memories.namespaces()
    st.caption("Kept across threads, and shared by all agents that have no store of their own.")
    if not counts:
        st.info("Nothing is remembered yet. Tell the assistant: “Remember that I like tea”.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        namespace = st.selectbox("Namespace", list(counts), format_func=_path, key="namespace")
        total = sum(count for path, count in counts.items() if path[: len(namespace)] == namespace)
        with st.popover("Delete all", icon=":material/delete:"):
            st.markdown(f"Erase all {total:,} in {plain(_path(namespace))}? There is no undo.")
            if st.button("Erase them", type="primary", key=f"erase:{namespace}"):
                memories.clear(namespace)
                st.rerun()
    rows = st.container(gap="xsmall")
    page = st.pagination(-(-total // _PAGE), key=f"memories:{namespace}") if total > _PAGE else 1
    with rows:
        for memory in memories.list(namespace, limit=_PAGE, offset=(page - 1) * _PAGE):
            _row(memory)


def _row(memory: Memory) -> None:
    value = memory.value["fact"] if list(memory.value) == ["fact"] else memory.value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.text(text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))
            written = f"{datetime.fromtimestamp(memory.updated_at):%Y-%m-%d %H:%M}"
            st.caption(plain(f"{memory.key[:80]} · {written}"))
        key = f"forget:{memory.namespace}:{memory.key}"
        st.button("Delete", key=key, on_click=_forget, args=(memory,))


def _forget(memory: Memory) -> None:
    with suppress(NotFound):  # Another tab was quicker.
        hookline().memories.delete(memory.namespace, memory.key)


def _path(namespace: Namespace) -> str:
    return visible(" / ".join(map(unquote, namespace)))
