"""Chat with an agent."""

import streamlit as st

from agent_lib.ui import shell
from agent_lib.ui.chat import heading, inputs, live, sending, sidebar, turns, watch, welcome
from agent_lib.ui.chat.place import current

hookline = shell.hookline()
place = current()
shown = turns.in_view(place)
head = shown[-1].run if shown else None
status = head.status if head else None

# The turns come first, so that a first token waits for nothing else.
top = st.container()
with st.container():
    turns.show(place, shown)
place.address.publish()
with top:
    if place.thread:
        heading.show(place.thread)
    else:
        welcome.introduce(place)
with st.container():
    sending.unsent_messages(place, paused=status == "paused")
notices = st.container()

above_input = st.bottom.container(horizontal=True, gap="xsmall")
if head and status == "running" and not place.read_only:
    with above_input:
        live.stop_button(head)
sending.composer(place)

threads = sidebar.newest()
with st.sidebar:
    about_agent = st.container()
    sidebar.thread_list(place, threads)

# From here on the page needs LangChain, which may still be loading. The rest is already on screen.
with about_agent:
    sidebar.agent_picker(place)
with notices:
    agent = None if place.read_only else welcome.load_agent(place)
    if agent and not place.thread:
        welcome.describe(agent)
if agent:
    with about_agent.container(gap="xxsmall"):
        inputs.form_button(place, agent)
        if agent.scripted:
            welcome.scripted_note()
if agent:
    with above_input:
        welcome.suggestions(place, agent, busy=status in ("running", "paused"))

watch.for_changes(watch.Drawn(place, threads, head, hookline.agents.problem(place.agent)))
