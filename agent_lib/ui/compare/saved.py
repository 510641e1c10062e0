"""The list of saved comparisons."""

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.wording import excerpt
from agent_lib.ui import links, shell
from agent_lib.ui.palette import STATUS_LOOKS
from agent_lib.ui.text import plain

_PAGE = 15


def show() -> None:
    shown = st.session_state.get("compare-saved-shown", _PAGE)
    found = shell.hookline().comparisons.recent(shown + 1)
    if not found:
        return
    with st.popover("Saved", icon=":material/history:"):
        for each in found[:shown]:
            details = f"{formats.count(each.runs, 'run')}, {formats.age(each.created_at)}"
            links.compare(comparison=each.id).show(
                f"{plain(excerpt(each.title, 44))} :gray[· {details}]",
                icon=STATUS_LOOKS[each.status].icon,
            )
        if len(found) > shown:
            more = {"compare-saved-shown": shown + 2 * _PAGE}
            st.button("Show older", on_click=lambda: st.session_state.update(more))
