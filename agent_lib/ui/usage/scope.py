"""Which runs the page adds up. The choice is kept in the address."""

from dataclasses import dataclass
from datetime import date, timedelta

import streamlit as st

from agent_lib.ui import links, shell

_DAYS = {"Today": 1, "7 days": 7, "30 days": 30, "All": None}
_COMPARISONS = "Comparisons"


@dataclass(frozen=True)
class Scope:
    first: date | None = None
    last: date | None = None
    agent: str | None = None
    comparisons: bool = False

    def runs(self, **more: object) -> links.Link:
        """The timeline's list of these runs, narrowed further."""
        origin = "comparison" if self.comparisons else None
        query = {"agent": self.agent, "origin": origin, "from": self.first, "to": self.last} | more
        given = {name: str(value) for name, value in query.items() if value is not None}
        return links.Link("timeline", given or {"page": "1"})


def choose_scope() -> Scope:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Usage", anchor=False, width="stretch")
        period = st.segmented_control(
            "Period",
            list(_DAYS),
            default="30 days",
            required=True,
            key="period",
            bind="query-params",
            label_visibility="collapsed",
        )
        comparisons = st.toggle(
            _COMPARISONS,
            key="comparisons",
            bind="query-params",
            help="The runs of comparisons are counted apart from those of chats and scripts.",
        )
        agent = st.selectbox(
            "Agent",
            shell.hookline().usage.agents(comparisons=comparisons),
            index=None,
            placeholder="All agents",
            key="agent",
            bind="query-params",
            label_visibility="collapsed",
            width=180,
        )
    if (days := _DAYS[period]) is None:
        return Scope(agent=agent, comparisons=comparisons)
    return Scope(date.today() - timedelta(days - 1), date.today(), agent, comparisons)


def show_empty(scope: Scope) -> None:
    if shell.hookline().usage.agents(comparisons=scope.comparisons):
        st.info("No runs in this period. Choose a longer one.", icon=":material/date_range:")
    elif scope.comparisons:
        st.info("No comparisons yet. Their runs are counted here.", icon=":material/monitoring:")
        links.compare().show("Compare models")
    else:
        st.info(
            "No runs yet. Send an agent a message, and its tokens, cost, latency, errors and "
            "fallbacks appear here.",
            icon=":material/monitoring:",
        )
        links.chat().show("Start a chat")
