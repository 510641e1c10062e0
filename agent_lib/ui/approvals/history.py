"""The history of decisions, with search and export."""

from functools import partial
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.approval_history import DECISIONS, OUTCOMES, ApprovalFilter, subject
from agent_lib.records.approvals import Approval
from agent_lib.records.wording import excerpt
from agent_lib.ui import shell
from agent_lib.ui.approvals.details import exact
from agent_lib.ui.approvals.outcome import outcome_card, sequel_of
from agent_lib.ui.text import visible

PAGE_SIZE = 50
_OFFSET = "history_offset"


def show_history() -> None:
    approvals = shell.hookline().approvals
    with st.container(horizontal=True):
        search = st.text_input(
            "Search the history",
            key="history_search",
            placeholder="Search arguments, reasons, people and ids",
            icon=":material/search:",
            label_visibility="collapsed",
            on_change=_go_to,
        )
        where = ApprovalFilter(
            search, decision=_pick("decision", DECISIONS), outcome=_pick("outcome", OUTCOMES)
        )
        st.download_button(
            "CSV",
            partial(approvals.history_csv, where),
            "approvals.csv",
            "text/csv",
            icon=":material/download:",
            help="Every decision that matches, not only this page.",
            on_click="ignore",
        )
    offset = st.session_state.get(_OFFSET, 0)
    found = approvals.history(where, limit=PAGE_SIZE + 1, offset=offset)
    if not found and not offset:
        unfiltered = where == ApprovalFilter()
        st.info(
            "Nothing has been decided yet. Each decision is kept here, with what came of it."
            if unfiltered
            else "No decision matches. Clear the filters to see them all."
        )
        return
    shown = found[:PAGE_SIZE]
    chosen = st.dataframe(
        [_row(approval) for approval in shown],
        # A selection is a row number, which means nothing once the rows change.
        key=f"history:{hash(tuple(approval.id for approval in shown))}",
        on_select="rerun",
        selection_mode="single-row",
        hide_index=True,
    ).selection.rows
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Newer", disabled=not offset, on_click=_go_to, args=(offset - PAGE_SIZE,))
        st.button("Older", disabled=found == shown, on_click=_go_to, args=(offset + PAGE_SIZE,))
        st.caption(f"{offset + 1:,} to {offset + len(shown):,}. Select a row to see it in full.")
    for at in chosen:
        outcome_card(shown[at], sequel_of(shown[at]), key="history", in_full=True)


def _pick(noun: str, labels: dict[Any, str]) -> str | None:
    picked: str | None = st.selectbox(
        noun.title(),
        list(labels),
        index=None,
        format_func=labels.__getitem__,
        key=f"history_{noun}",
        placeholder=f"Any {noun}",
        label_visibility="collapsed",
        width=170,
        on_change=_go_to,
    )
    return picked


def _go_to(offset: int = 0) -> None:
    st.session_state[_OFFSET] = offset


def _row(approval: Approval) -> dict[str, str]:
    verdict = approval.verdict
    assert verdict is not None
    return {
        "Decided": formats.moment(verdict.at),
        "By": visible(verdict.by),
        "Decision": DECISIONS[verdict.decision],
        "Tool": visible(subject(approval)),
        "Outcome": OUTCOMES[verdict.outcome],
        "Proposed": _cell(approval.args),
        "Executed": _cell(verdict.executed_args),
        "Reason or response": _cell(verdict.message),
        "Agent": visible(approval.agent),
    }


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return visible(excerpt(value if isinstance(value, str) else exact(value), 120))
