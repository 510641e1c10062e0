"""Agents: switch middleware on, reorder it and save the result, or read an agent that is code."""

import streamlit as st

from agent_lib.records.errors import HooklineError
from agent_lib.ui import links
from agent_lib.ui.agents import workbench
from agent_lib.ui.agents.draft import draft_of
from agent_lib.ui.agents.memories import memory_browser
from agent_lib.ui.agents.stack import read_only
from agent_lib.ui.shell import acts_as, hookline, launch, show_error
from agent_lib.ui.text import plain

agents = hookline().agents
launched = launch().agent
names = agents.names()

wanted = st.session_state.pop("agent-to-open", None) or st.query_params.get("agent")
if wanted and wanted not in names:
    st.warning(f"There is no agent called {plain(wanted)}. Choose one below.")
last = st.session_state.get("agent-last-open")
st.session_state["agent-in-view"] = next((n for n in (wanted, last) if n in names), launched)


def choose() -> None:
    st.query_params["agent"] = st.session_state["agent-in-view"]


bar = st.container(horizontal=True, vertical_alignment="center")
name = bar.selectbox(
    "Agent", names, key="agent-in-view", on_change=choose, label_visibility="collapsed", width=260
)
st.session_state["agent-last-open"] = name
if st.query_params.get("agent") != name:
    st.query_params["agent"] = name

editing = acts_as("admin")
versions = agents.versions(name) if editing else []
try:
    draft = draft_of(versions[0]) if versions else None
    agent = None if versions else agents.get(name)
except HooklineError as error:
    show_error(error)
    st.stop()

with bar:
    if draft:
        workbench.creator("Duplicate", ":material/content_copy:", draft.table, f"{name}-copy")
    if editing:
        workbench.creator("New", ":material/add:", {}, "my-agent")
    links.Link("chat", {"agent": name}).show("Chat with it")

if draft:
    model = draft.table.get("model") or agents.default_model()
    facts = [workbench.label_of(versions[0]), f"{model}{' (scripted)' * agents.is_scripted(model)}"]
    unsaved = " :orange-badge[Unsaved changes]" * draft.changed
    about = " · ".join(filter(None, [*facts, draft.table.get("description")]))
    st.caption(plain(about) + unsaved)
elif problem := agents.problem(name):
    st.error(plain(f"The last edit does not load, so the version before it is shown. {problem}"))

titles = ["Definition", *(["Python", "Versions"] if draft else []), "Memories"]
tabs = st.tabs(titles, key="agent-tab", on_change="rerun")
title, tab = next(
    ((t, tab) for t, tab in zip(titles, tabs, strict=True) if tab.open), (titles[0], tabs[0])
)
with tab:
    if title == "Memories":
        memory_browser()
    elif title == "Versions":
        workbench.history(versions)
    elif draft and title == "Python":
        workbench.python(draft)
    elif draft:
        workbench.definition(draft, versions[0])
    elif agent:
        code = "This agent is code. Edit its file, and Hookline reloads it."
        read_only(agent, code if editing else "Only admins edit agents.")
