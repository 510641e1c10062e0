"""The context and state that go with a message."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import streamlit as st

from agent_lib.ui import shell
from agent_lib.ui.agents.thread_setup import thread_setup
from agent_lib.ui.chat import dialogs
from agent_lib.ui.chat.place import Place

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

Values = dict[str, Any] | None

_CHOSEN = "chat_inputs"


@dataclass
class _Chosen:
    """Set in the form, for the next message."""

    context: Values = None
    state: Values = None


def form_button(place: Place, agent: "Agent") -> None:
    def form() -> None:
        known = _context(place) or (place.thread.context if place.thread else None)
        context, state = thread_setup(agent, known, f"setup:{place.key}")
        if st.button("Apply", type="primary"):
            _chosen()[place.key] = _Chosen(context, state)
            dialogs.close()

    label = "Context and state"
    dialogs.button(label, label, place.key, form, icon=":material/tune:", type="tertiary")
    if place.key in _chosen():
        st.caption("Your changes go with the next message.")


def for_message(place: Place) -> tuple[Values, Values]:
    """The launch's state is an initial one: sent with every message, it would undo each turn."""
    launch, chosen = shell.launch(), _chosen().get(place.key, _Chosen())
    initial = launch.state if place.thread is None and launch.agent == place.agent else None
    return _context(place), {**(initial or {}), **(chosen.state or {})} or None


def sent(place: Place) -> None:
    _chosen().pop(place.key, None)


def _context(place: Place) -> Values:
    """None leaves a thread the context that it has."""
    launch, chosen = shell.launch(), _chosen().get(place.key, _Chosen())
    if chosen.context is not None or launch.agent != place.agent:
        return chosen.context
    if place.thread is None or shell.hookline().threads.takes_context(place.thread, launch.context):
        return launch.context
    return None


def _chosen() -> dict[str, _Chosen]:
    chosen: dict[str, _Chosen] = st.session_state.setdefault(_CHOSEN, {})
    return chosen
