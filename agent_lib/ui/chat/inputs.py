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


@dataclass
class Chosen:
    """Set in the form, for the next message."""

    context: Values = None
    state: Values = None

    def for_message(self, place: Place) -> tuple[Values, Values]:
        """The launch's state is an initial one: sent with every message, it would undo each turn.

        A context of None leaves a thread the one that it has.
        """
        launch, context, state = shell.launch(), self.context, self.state or {}
        if launch.agent == place.agent:
            if place.thread is None:
                state = {**(launch.state or {}), **state}
            takes = shell.hookline().threads.takes_context
            if context is None and (place.thread is None or takes(place.thread, launch.context)):
                context = launch.context
        return context, state or None


def chosen_for(place: Place) -> Chosen:
    chosen: Chosen = st.session_state.setdefault(f"chat_inputs:{place.key}", Chosen())
    return chosen


def form_button(place: Place, agent: "Agent") -> None:
    chosen = chosen_for(place)

    def form() -> None:
        known = chosen.for_message(place)[0] or (place.thread.context if place.thread else None)
        context, state = thread_setup(agent, known, f"setup:{place.key}")
        if st.button("Apply", type="primary"):
            chosen.context, chosen.state = context, state
            dialogs.close()

    label = "Context and state"
    dialogs.button(label, label, place.key, form, icon=":material/tune:", type="tertiary")
    if chosen != Chosen():
        st.caption("Your changes go with the next message.")
