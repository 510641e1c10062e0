"""Timeline: what happened in a run, who changed what, and what each model received."""

from importlib.resources import files

import streamlit as st

from agent_lib.records.errors import NotFound
from agent_lib.ui import links, shell
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import finder, heading, inspector, reading, views

st.html(f"<style>{files('agent_lib.ui.timeline').joinpath('style.css').read_text()}</style>")

newest = shell.hookline().traces.find(limit=1)
run_id = st.query_params.get("run")

if not newest and not run_id:
    st.title("Timeline", anchor=False)
    st.info(
        "No runs yet. Send your agent a message, and this page shows every hook that fired, what "
        "it changed and what the model received.",
        icon=":material/view_timeline:",
    )
    links.chat().show("Go to the chat")
    finder.follow()
elif not run_id and finder.wanted():
    finder.show()
else:
    try:
        current = reading.read(run_id or newest[0].run_id)
    except NotFound as error:
        st.warning(f"{plain(str(error))} Its thread may have been deleted.")
        finder.ALL_RUNS.show("Find a run", icon=":material/search:")
        st.stop()
    heading.show(current)
    story, panel = st.columns([62, 38])
    with story:
        views.show(current)
    with panel:
        inspector.show(current)
    reading.follow(current)
    if not run_id:
        finder.follow()
