"""Compare: which model should be primary, what happens when it fails, and what that costs."""

import streamlit as st

from agent_lib.records.errors import NotFound
from agent_lib.ui import links, shell
from agent_lib.ui.compare import results, setup
from agent_lib.ui.text import plain

comparison_id = st.query_params.get("comparison")

if not comparison_id:
    setup.show(st.query_params.get("run"))
else:
    try:
        results.show(shell.hookline().comparisons.get(comparison_id))
    except NotFound as error:
        st.warning(f"{plain(str(error))} It may have been deleted, or the thread that it is from.")
        links.compare().show("New comparison")
