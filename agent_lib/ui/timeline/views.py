"""The account of a run, and the views below it."""

import streamlit as st

from agent_lib.records import formats
from agent_lib.tracing.account import account_of
from agent_lib.ui.timeline import attempts, context, firing_order, graph, state, steps, waterfall
from agent_lib.ui.timeline.reading import Reading

_VIEWS = ("Waterfall", "Firing order", "Graph", "Tokens", "Context", "State")


def show(reading: Reading) -> None:
    with st.container(key="timeline-story", gap="xsmall"):
        _show_account(reading)
        tabs = st.tabs(_VIEWS, key="view", on_change="rerun", bind="query-params")
        for name, tab in zip(_VIEWS, tabs, strict=True):
            if tab.open:
                with tab, st.container(gap="xsmall"):
                    _show_view(reading, name)


def _show_account(reading: Reading) -> None:
    if not reading.tree.spans:
        running = reading.run.status == "running"
        st.caption("The run is starting." if running else "No hook, model or tool was reached.")
    account = reading.account
    if st.session_state.get("timeline-idle"):
        account = account_of(reading.run, reading.tree, reading.asked, idle=True)
    steps.show(reading, account, "account")
    if reading.idle:
        label = f":gray[Show {formats.count(len(reading.idle), 'firing')} that changed nothing]"
        st.toggle(label, key="timeline-idle")


def _show_view(reading: Reading, name: str) -> None:
    match name:
        case "Waterfall" if reading.tree.spans:
            waterfall.show(reading, _hidden(reading))
        case "Firing order" if reading.tree.spans:
            firing_order.show(reading, _hidden(reading))
        case "Graph":
            graph.show(reading)
        case "Tokens":
            attempts.show_all(reading)
        case "Context":
            context.show(reading)
        case "State":
            state.show(reading)


def _hidden(reading: Reading) -> frozenset[int]:
    if not reading.idle or len(reading.idle) == len(reading.tree.spans):
        return frozenset()
    label = ":gray[Only what did something]"
    if not st.checkbox(label, key="timeline-busy", persist_state="session"):
        return frozenset()
    selected = reading.selected
    return reading.idle - {selected.id} if selected else reading.idle
