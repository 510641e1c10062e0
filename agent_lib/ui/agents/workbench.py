"""A spec's tabs: its definition, its Python and its versions."""

from copy import deepcopy
from datetime import datetime

import streamlit as st

from agent_lib.agents.specs import Preview, Version
from agent_lib.records.errors import HooklineError
from agent_lib.ui.agents.draft import Draft, Table, drop_draft, start_draft
from agent_lib.ui.agents.editor import editor
from agent_lib.ui.agents.stack import findings, hook_order
from agent_lib.ui.shell import hookline, show_error
from agent_lib.ui.text import plain

_SHOWN_VERSIONS = 30


def definition(draft: Draft, current: Version) -> None:
    form, outcome = st.columns([3, 2], gap="large")
    with form:
        editor(draft, hookline().agents.scope(draft.table))
    with outcome:
        preview = _preview(draft)
        _save_bar(draft, current, valid=isinstance(preview, Preview))
        if isinstance(preview, HooklineError):
            show_error(preview)
            return
        for note in preview.notes:
            st.info(plain(note), icon=":material/info:")
        findings(preview.agent)
        st.subheader("Hook order", anchor=False)
        if preview.agent.blueprint:
            hook_order(preview.agent.blueprint)


def python(draft: Draft) -> None:
    preview = _preview(draft)
    if isinstance(preview, HooklineError):
        show_error(preview)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Export as Python",
            preview.script,
            f"{draft.base.name.replace('-', '_')}_agent.py",
            "text/x-python",
            icon=":material/download:",
            on_click="ignore",
        )
        unsaved = ", with your unsaved changes" * draft.changed
        st.caption(f"A plain `create_agent` script{unsaved}. It holds no keys.")
    st.code(preview.script, "python", wrap_lines=True)


def history(versions: list[Version]) -> None:
    current = versions[0]
    # The oldest stays in view, since it is the way back to a built-in or configured definition.
    for version in versions[:-1][:_SHOWN_VERSIONS] + versions[-1:]:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            saved_at = version.saved_at and datetime.fromtimestamp(version.saved_at)
            when = f" · {saved_at:%Y-%m-%d %H:%M}" if saved_at else ""
            st.markdown(f"**{label_of(version)}**{when}", width="stretch")
            if version is current:
                st.badge("In use", color="green", icon=":material/check:")
            else:
                key = f"restore:{version.number}"
                st.button("Load into the editor", key=key, on_click=_load, args=(current, version))
    if origins := [v for v in versions if v.source != "saved"]:
        effect = f"The agent goes back to its {label_of(origins[0]).lower()} definition."
    else:
        effect = "The agent goes with them. Its threads stay, but cannot be continued."
    if len(origins) < len(versions):
        with st.popover("Delete saved versions", icon=":material/delete:"):
            st.markdown(f"{effect} There is no undo.")
            st.button("Delete them", type="primary", on_click=_delete, args=(current.name,))


def label_of(version: Version) -> str:
    labels = {"saved": f"Version {version.number}", "built-in": "Built-in"}
    return labels.get(version.source, version.source)


def creator(label: str, icon: str, table: Table, suggested: str) -> None:
    """A button that saves `table` under a name that it asks for."""
    made = st.session_state.get("agents-made", 0)
    with st.popover(label, icon=icon, key=f"{label}:{made}"), st.form(label, border=False):
        name = st.text_input("Name", suggested, key=f"{label}:{suggested}").strip()
        if st.form_submit_button("Create", type="primary"):
            try:
                hookline().agents.save(name, table, new=True)
            except HooklineError as error:
                show_error(error)
            else:
                st.session_state["agents-made"] = made + 1
                st.session_state["agent-to-open"] = name
                st.rerun()


def _preview(draft: Draft) -> Preview | HooklineError:
    """Built again only when the draft has changed."""
    table, preview = st.session_state.get("preview", (None, None))
    if table != (draft.base.name, draft.table):
        try:
            preview = hookline().agents.preview(draft.base.name, draft.table)
        except HooklineError as error:
            return error
        st.session_state["preview"] = (draft.base.name, deepcopy(draft.table)), preview
    assert isinstance(preview, Preview)
    return preview


def _save_bar(draft: Draft, current: Version, valid: bool) -> None:
    name, changed = current.name, draft.changed
    with st.container(horizontal=True, vertical_alignment="center"):
        # Enabled even with no changes: text that is being typed counts only once the click lands.
        # Its type never changes: the browser would replace it in the middle of that click.
        if st.button("Save as new version", "agent-save", type="primary"):
            if changed and valid:
                saved = hookline().agents.save(name, draft.table)
                drop_draft(name)
                st.toast(f"Saved version {saved.number}. New turns use it.")
                st.rerun()
            st.toast("Nothing has changed." if valid else "Mend the error first.")
        if changed:
            st.button("Discard changes", on_click=drop_draft, args=(name,), type="tertiary")
    if changed and draft.base != current:
        st.warning(
            f"{label_of(current)} was saved elsewhere since you began. Saving supersedes it."
        )


def _load(current: Version, version: Version) -> None:
    start_draft(current, version)
    st.session_state["agent-tab"] = "Definition"


def _delete(name: str) -> None:
    hookline().agents.delete(name)
    drop_draft(name)
    if name not in hookline().agents.names():
        st.query_params.clear()
