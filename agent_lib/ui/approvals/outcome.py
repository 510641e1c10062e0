"""A decided approval: who decided, and what came of it."""

from dataclasses import dataclass

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.approval_history import DECISIONS, OUTCOMES
from agent_lib.records.approvals import Approval, Outcome, Verdict
from agent_lib.records.errors import HooklineError, NotFound
from agent_lib.records.runs import Run
from agent_lib.ui import shell
from agent_lib.ui.approvals import details
from agent_lib.ui.palette import STATUS_LOOKS, Look
from agent_lib.ui.text import plain

_LOOKS: dict[Outcome, Look] = {
    "waiting": STATUS_LOOKS["paused"],
    "started": STATUS_LOOKS["running"],
    "ran": STATUS_LOOKS["ok"],
    "failed": STATUS_LOOKS["failed"],
    "unknown": STATUS_LOOKS["failed"],
    "not_run": STATUS_LOOKS["stopped"],
    "continued": STATUS_LOOKS["ok"],
}


@dataclass(frozen=True)
class Sequel:
    """Where the run of a decided approval stands. It compares equal until that changes."""

    text: str
    can_continue: bool = False
    exists: bool = True


def sequel_of(approval: Approval) -> Sequel:
    runs = shell.hookline().runs
    try:
        run = runs.get(approval.run_id)
    except NotFound:
        return Sequel("Its conversation has been deleted.", exists=False)
    waiting = approval.verdict is not None and approval.verdict.outcome == "waiting"
    if waiting and run.status == "failed" and runs.can_resume(run.run_id):
        return Sequel("The run broke off before it acted on this decision.", can_continue=True)
    return Sequel(_standing(run))


def outcome_card(approval: Approval, sequel: Sequel, *, key: str, in_full: bool = False) -> None:
    verdict = approval.verdict
    assert verdict is not None
    key = f"{key}:{approval.id}"
    with st.container(border=True, key=key):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(details.title(approval), width="content")
            look = _LOOKS[verdict.outcome]
            st.badge(OUTCOMES[verdict.outcome], icon=look.icon, color=look.tint)
            decided = f"{DECISIONS[verdict.decision]} by {details.line(verdict.by)}"
            st.caption(f"{decided} at {formats.moment(verdict.at)}")
            if sequel.exists:
                details.show_links(approval, "Chat")
        if in_full or sequel.can_continue:
            _show_record(approval, verdict)
        elif (args := _last_word(approval, verdict)) is not None:
            st.caption(details.line(details.exact(args), 140))
        if verdict.outcome == "unknown":
            st.warning(
                "The tool started and never reported back. Check whether it took effect before "
                "you ask for it again.",
                icon=":material/help:",
            )
        st.markdown(details.line(sequel.text, 300))
        if sequel.can_continue:
            _offer_continuing(approval, key)


def _standing(run: Run) -> str:
    match run.status:
        case "running":
            return "The agent is working…"
        case "paused":
            return f"The run waits for {formats.count(len(run.approvals), 'more decision')}."
        case "failed":
            return f"The run failed. {run.error}"
        case "stopped":
            return "The run was ended."
    label = "Answer (scripted)" if run.scripted else "Answer"
    return f"{label}: {run.answer}" if run.answer else "The run completed."


def _last_word(approval: Approval, verdict: Verdict) -> object:
    versions = verdict.executed_args, verdict.args, approval.args
    return next((args for args in versions if args is not None), None)


def _show_record(approval: Approval, verdict: Verdict) -> None:
    st.caption(details.origin(approval))
    details.show_request(approval)
    if verdict.executed_args is not None and verdict.executed_args != approval.args:
        st.caption("It ran with")
        details.show_value(verdict.executed_args)
    if verdict.args is not None and verdict.args != verdict.executed_args:
        st.caption("It was edited to")
        details.show_value(verdict.args)
    if verdict.message is not None:
        st.caption("Response" if verdict.decision == "respond" else "Reason")
        details.show_value(verdict.message)


def _offer_continuing(approval: Approval, key: str) -> None:
    hint = "Carries out the decision. No tool that had started runs again."
    if st.button(
        "Continue", key=f"{key}:continue", type="primary", icon=":material/play_arrow:", help=hint
    ):
        try:
            shell.hookline().runs.resume(approval.run_id)
        except HooklineError as error:
            st.error(plain(str(error)), icon=":material/error:")
        else:
            st.rerun()
