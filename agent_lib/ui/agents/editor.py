"""The form in which a spec is edited."""

from copy import deepcopy

import streamlit as st

from agent_lib.agents.catalogue import CATALOGUE
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.specs import AgentSpec
from agent_lib.agents.specs.built_in import BRIEF
from agent_lib.agents.specs.spec import Response
from agent_lib.ui.agents.draft import Draft, Table
from agent_lib.ui.agents.options import options_form
from agent_lib.ui.text import plain

_TELLING = ("pii_type", "tool_name", "name", "server", "equals", "models", "model")
"""Options that tell two entries of one type apart."""


def editor(draft: Draft, scope: Scope) -> None:
    def fields(*names: str) -> None:
        options_form(AgentSpec, draft.table, scope, draft.key, names)

    st.subheader("Middleware", anchor=False)
    for index in range(len(draft.entries)):
        _entry(draft, index, scope)
    if not draft.entries:
        st.caption("None yet. Add some, save, then chat to see its hooks on the timeline.")
    _adder(draft, scope)

    st.subheader("Model and tools", anchor=False)
    fields("model", "system_prompt", "tools")
    with st.expander("Structured output", icon=":material/data_object:"):
        _response_format(draft, scope)
    with st.expander("Context, description and suggestions", icon=":material/tune:"):
        fields("context", "description", "suggestions")


def _entry(draft: Draft, index: int, scope: Scope) -> None:
    table, key = draft.entries[index], draft.entry_keys[index]
    entry = CATALOGUE[table["type"]]
    with st.container(horizontal=True, wrap=False, gap="xxsmall", key=f"entry-{key}"):
        label = f"**{index + 1}** &nbsp; {entry.title}{_detail(table)}"
        expander = st.expander(label, key == draft.added, key=f"{key}:open", on_change="rerun")
        if expander.open:
            with expander:
                st.caption(entry.__doc__)
                options_form(entry, table, scope, key)
        for icon, verb, act, arguments, disabled in (
            ("arrow_upward", "Move up", draft.move, (key, -1), index == 0),
            ("arrow_downward", "Move down", draft.move, (key, 1), index == len(draft.entries) - 1),
            ("close", "Remove", draft.remove, (key,), False),
        ):
            st.button(
                "",
                key=f"{key}:{icon}",
                icon=f":material/{icon}:",
                help=verb,
                on_click=act,
                args=arguments,
                disabled=disabled,
            )


def _detail(table: Table) -> str:
    value = next((table[name] for name in _TELLING if table.get(name)), None)
    text = ", ".join(value) if isinstance(value, list) else value
    return f" · {plain(text[:60])}" if text else ""


def _adder(draft: Draft, scope: Scope) -> None:
    key = f"{draft.key}:add"

    def add() -> None:
        if kind := st.session_state[key]:
            draft.add(kind, scope)
        st.session_state[key] = None

    st.selectbox(
        "Add middleware",
        sorted(CATALOGUE, key=lambda kind: CATALOGUE[kind].title.lower()),
        index=None,
        format_func=lambda kind: CATALOGUE[kind].title,
        key=key,
        on_change=add,
        placeholder="Add middleware",
        label_visibility="collapsed",
        icon=":material/add:",
    )


def _response_format(draft: Draft, scope: Scope) -> None:
    key = f"{draft.key}:structured"

    def switch() -> None:
        if draft.table.pop("response_format", None) is None:
            draft.table["response_format"] = {"schema": deepcopy(BRIEF)}

    st.session_state.setdefault(key, "response_format" in draft.table)
    if st.toggle("Answer in a fixed shape", key=key, on_change=switch):
        options_form(Response, draft.table["response_format"], scope, key)
