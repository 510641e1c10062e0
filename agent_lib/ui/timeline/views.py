"""The account of a run, and the views below it."""

import streamlit as st

from agent_lib.records import formats
from agent_lib.ui.timeline import attempts, steps, waterfall
from agent_lib.ui.timeline.reading import Reading


def show(reading: Reading) -> None:
    with st.container(key="timeline-story"):
        if not reading.tree.spans:
            running = reading.run.status == "running"
            st.caption("The run is starting." if running else "No hook, model or tool was reached.")
        steps.show(reading, reading.account, "account")
        names = ["Waterfall", "Tokens"]
        tabs = dict(zip(names, st.tabs(names, key="timeline-view", on_change="rerun"), strict=True))
        for name, tab in tabs.items():
            if tab.open:
                with tab:
                    _show_view(reading, name)


def _show_view(reading: Reading, name: str) -> None:
    match name:
        case "Waterfall" if reading.tree.spans:
            waterfall.show(reading, _hidden(reading))
        case "Tokens":
            attempts.show_all(reading)


def _hidden(reading: Reading) -> frozenset[int]:
    if not reading.idle:
        return frozenset()
    label = f"Show {formats.count(len(reading.idle), 'hook firing')} that changed nothing"
    if st.toggle(label, key="timeline-idle", persist_state="session"):
        return frozenset()
    selected = reading.selected
    return reading.idle - {selected.id} if selected else reading.idle
