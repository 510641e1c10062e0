"""One pending approval, with the decisions that it allows."""

from dataclasses import dataclass
from typing import Any, Literal

import streamlit as st

from agent_lib.api.deciding import AGENT_MISSING
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.errors import AlreadyDecided, HooklineError
from agent_lib.ui import shell
from agent_lib.ui.approvals import details
from agent_lib.ui.approvals.forms import arguments_form, reply_form
from agent_lib.ui.text import plain, visible

_Mode = Literal["choose", "edit", "respond"]
_DRAFTS = "approval_drafts"


@dataclass
class _Draft:
    """What a person has begun on a card."""

    args: Any
    mode: _Mode = "choose"
    as_json: bool = False
    revision: int = 0
    """Fields start afresh from `args` when this changes."""
    fault: str | None = None
    agent_missing: bool = False


def approval_card(
    approval: Approval, *, key: str, show_conversation: bool = False, select_key: str | None = None
) -> None:
    """A decision is stored and the whole page reruns. `select_key` adds a checkbox."""
    # Every widget's key holds the id, so a late click cannot land on a later approval.
    key = f"{key}:{approval.id}"
    with st.container(border=True, key=key):
        with st.container(horizontal=True, vertical_alignment="center"):
            if select_key and shell.acts_as("approver"):
                st.checkbox(details.title(approval), key=select_key)
            else:
                st.markdown(details.title(approval), width="content")
            st.caption(details.origin(approval))
        details.show_request(approval)
        if approval.warning:
            st.warning(plain(approval.warning), icon=":material/repeat:")
        if shell.acts_as("approver"):
            _controls(approval, key, show_conversation)
        else:
            _waiting(approval, key, show_conversation)


def is_being_edited(approval_id: str) -> bool:
    draft = st.session_state.get(_DRAFTS, {}).get(approval_id)
    return bool(draft and draft.mode != "choose")


def note_refusal(approval: Approval, error: HooklineError) -> None:
    """Show on the approval's card why a decision was refused."""
    draft = _draft_of(approval)
    draft.fault, draft.agent_missing = str(error), isinstance(error, AGENT_MISSING)


def _draft_of(approval: Approval) -> _Draft:
    drafts: dict[str, _Draft] = st.session_state.setdefault(_DRAFTS, {})
    return drafts.setdefault(approval.id, _Draft(approval.args))


# As a fragment it still gets its click when someone else has decided first, and can say who.
@st.fragment
def _controls(approval: Approval, key: str, show_conversation: bool) -> None:
    if show_conversation:
        details.show_origin(approval, key)
    draft = _draft_of(approval)
    if approval.kind == "question":
        decision = _reply(approval, key)
    elif draft.mode == "edit":
        decision = _edit(approval, draft, key)
    elif draft.mode == "respond":
        decision = _respond(approval, draft, key)
    else:
        decision = _choose(approval, draft, key)
    if decision:
        _submit(approval, draft, decision)
    if draft.fault:
        st.error(plain(visible(draft.fault)), icon=":material/error:")
    if draft.agent_missing:
        _offer_closing(approval, key, "Close the run", "Its agent was no longer at hand.")


def _waiting(approval: Approval, key: str, show_conversation: bool) -> None:
    if show_conversation:
        details.show_origin(approval, key)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(":orange-badge[:material/hourglass_top: Waiting for an approver]")
        _offer_closing(approval, key, "Withdraw", "It was withdrawn.")


def _choose(approval: Approval, draft: _Draft, key: str) -> Decision | None:
    allowed = approval.allowed_decisions
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Approve" if approval.kind == "tool" else "Continue"
        approved = "approve" in allowed and _confirm(label, f"{key}:approve")
        if "edit" in allowed:
            _switch("Edit", ":material/edit:", approval, draft, "edit", key)
        if "respond" in allowed:
            _switch("Respond", ":material/reply:", approval, draft, "respond", key)
        rejection = _reject(approval, key) if "reject" in allowed else None
    return Decision("approve") if approved else rejection


def _reject(approval: Approval, key: str) -> Decision | None:
    label = "Reject" if approval.kind == "tool" else "End the run"
    clicked = st.button(label, key=f"{key}:reject", icon=":material/block:")
    reason = st.text_input(
        "Reason",
        key=f"{key}:reason",
        placeholder="Reason, if you reject" if approval.kind == "tool" else "Reason, if you end it",
        label_visibility="collapsed",
    )
    return Decision("reject", message=reason.strip() or None) if clicked else None


def _edit(approval: Approval, draft: _Draft, key: str) -> Decision | None:
    args = arguments_form(approval, draft.args, draft.as_json, f"{key}:args:{draft.revision}")
    with st.container(horizontal=True):
        confirmed = _confirm("Run with these arguments", f"{key}:run")
        other_view = "Edit as a form" if draft.as_json else "Edit as JSON"
        switched = st.button(other_view, key=f"{key}:view", icon=":material/data_object:")
        _switch("Cancel", None, approval, draft, "choose", key)
    if switched and not args.errors:
        draft.args, draft.as_json = dict(args), not draft.as_json
        draft.revision += 1
        st.rerun()
    return Decision("edit", args=dict(args)) if confirmed and not args.errors else None


def _respond(approval: Approval, draft: _Draft, key: str) -> Decision | None:
    label = "Response, which the model gets in place of the tool's result"
    message = st.text_area(label, key=f"{key}:response", height=80)
    with st.container(horizontal=True):
        confirmed = _confirm("Send response", f"{key}:send")
        _switch("Cancel", None, approval, draft, "choose", key)
    return Decision("respond", message=message) if confirmed else None


def _reply(approval: Approval, key: str) -> Decision | None:
    reply, readable = reply_form(approval, f"{key}:reply")
    with st.container(horizontal=True, vertical_alignment="center"):
        confirmed = _confirm("Send reply", f"{key}:send")
        rejection = _reject(approval, key)
    return Decision("respond", message=reply) if confirmed and readable else rejection


def _confirm(label: str, key: str) -> bool:
    return st.button(label, key=key, type="primary", icon=":material/check:")


def _switch(
    label: str, icon: str | None, approval: Approval, draft: _Draft, mode: _Mode, key: str
) -> None:
    def switch() -> None:
        draft.mode, draft.args, draft.fault, draft.agent_missing = mode, approval.args, None, False
        draft.revision += 1

    st.button(label, key=f"{key}:{mode}", icon=icon, on_click=switch)


def _submit(approval: Approval, draft: _Draft, decision: Decision) -> None:
    try:
        shell.hookline().approvals.decide(approval.id, decision)
    except HooklineError as error:
        note_refusal(approval, error)
        if isinstance(error, AlreadyDecided):
            # The card is about to leave the page, and its message with it.
            st.toast(plain(str(error)), icon=":material/info:", duration="long")
    else:
        del st.session_state[_DRAFTS][approval.id]
        st.rerun()


def _offer_closing(approval: Approval, key: str, label: str, reason: str) -> None:
    hint = "Ends this turn and runs nothing. The thread stays usable."
    if st.button(label, key=f"{key}:close", icon=":material/close:", help=hint):
        hookline = shell.hookline()
        # If it has been decided meanwhile, the run may be waiting on something not shown here.
        if hookline.approvals.get(approval.id).verdict is None:
            hookline.runs.close(approval.run_id, reason=reason)
        st.rerun()
