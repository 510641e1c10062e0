"""Timeline: what happened in a run, who changed what, and what each model received."""

from importlib.resources import files

import streamlit as st

from agent_lib.records.errors import NotFound
from agent_lib.ui import links, shell
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import address, finder, heading, inspector, reading, views

st.html(f"<style>{files('agent_lib.ui.timeline').joinpath('style.css').read_text()}</style>")


def show_empty() -> None:
    st.title("Timeline", anchor=False)
    st.info(
        "No runs yet. Send your agent a message, and this page shows every hook that fired, what "
        "it changed and what the model received.",
        icon=":material/view_timeline:",
    )
    links.chat().show("Go to the chat")


def show_run(run_id: str) -> None:
    try:
        current = reading.read(run_id)
    except NotFound as error:
        st.warning(f"{plain(str(error))} Its thread may have been deleted.")
        finder.ALL_RUNS.show("Find a run", icon=":material/search:")
        return
    heading.show(current)
    story, panel = st.columns([62, 38])
    with story:
        views.show(current)
    with panel:
        inspector.show(current)
    reading.follow(current)


with address.held():
    if chosen := st.query_params.get("run"):
        show_run(chosen)
    elif not (newest := shell.hookline().traces.find(limit=1)):
        show_empty()
        finder.follow()
    elif finder.wanted():
        finder.show()
    else:
        show_run(newest[0].run_id)
        finder.follow()
