"""Approvals: what waits for a decision in any thread, and what was decided."""

import streamlit as st

from agent_lib.ui import links
from agent_lib.ui.approvals.history import show_history
from agent_lib.ui.approvals.queue import show_one, show_queue

if approval_id := st.query_params.get("approval"):
    links.approvals().show("All approvals", icon=":material/arrow_back:")
    show_one(approval_id)
else:
    queue, history = st.tabs(["Queue", "History"], key="view", bind="query-params")
    if history.open:
        with history:
            show_history()
    else:
        with queue:
            show_queue()
