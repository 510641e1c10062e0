"""A thread's title, with renaming, export and deletion."""

import re
from functools import partial

import streamlit as st

from agent_lib.api.threads import TITLE_CHARACTERS
from agent_lib.records.runs import Thread
from agent_lib.ui import shell
from agent_lib.ui.chat import dialogs
from agent_lib.ui.chat.place import Place, succeeds
from agent_lib.ui.text import plain


def show(thread: Thread) -> None:
    st.subheader(plain(thread.title), anchor=False)
    if thread.origin != "chat":
        source = "your own script" if thread.origin == "recorded" else "a comparison"
        st.info(f"Recorded from {source}, so this thread is read-only.", icon=":material/lock:")


def actions(place: Place, thread: Thread) -> None:
    """For the sidebar, where they stay in reach however long the thread is."""
    with st.container(horizontal=True, gap="xsmall"):
        button = partial(dialogs.button, about=thread.id, size="small")
        button("Rename", "Rename this thread", body=lambda: _rename(thread))
        with st.popover("Export", size="small"):
            _downloads(thread)
        button("Delete", "Delete this thread?", body=lambda: _delete(place, thread))


def _downloads(thread: Thread) -> None:
    export = partial(shell.hookline().threads.export, thread.id)
    name = re.sub(r"\W+", "-", thread.title[:60]).strip("-") or "thread"
    for label, data, file_name in (
        ("Markdown: this branch", partial(export, "markdown"), f"{name}.md"),
        ("JSON: every branch", partial(export, "json"), f"{name}.json"),
    ):
        st.download_button(label, data, file_name, on_click="ignore", type="tertiary")


def _rename(thread: Thread) -> None:
    with st.form("rename", border=False):
        title = st.text_input("Title", thread.title, TITLE_CHARACTERS)
        rename = shell.hookline().threads.rename
        if st.form_submit_button("Save", type="primary") and succeeds(rename, thread.id, title):
            dialogs.close()


def _delete(place: Place, thread: Thread) -> None:
    st.text(thread.title)
    st.markdown(
        "Its messages, branches, traces and comparisons are erased for good. The approval "
        "history keeps only who decided what tool call, and when."
    )
    delete = shell.hookline().threads.delete
    if st.button("Delete for good", type="primary") and succeeds(delete, thread.id):
        place.new_chat()
        dialogs.close()
