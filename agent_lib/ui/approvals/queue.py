"""The queue of pending approvals over all threads."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.approval_history import ApprovalFilter
from agent_lib.records.approvals import Approval, Decision, DecisionType
from agent_lib.records.errors import AlreadyDecided, InvalidInput, NotFound
from agent_lib.ui import links, shell
from agent_lib.ui.approvals.card import approval_card, is_being_edited, note_refusal
from agent_lib.ui.approvals.outcome import Sequel, outcome_card, sequel_of
from agent_lib.ui.text import plain, visible

PAGE_SIZE = 10
_SLOTS = "approvals_slots"
_SEARCH = "approvals_search"
_PAGE = "approvals_page"
_REASON = "approvals_reason"


@dataclass(frozen=True)
class _View:
    """All that the queue shows. It is redrawn when a fresh one differs."""

    total: int
    page: int
    pending: tuple[Approval, ...]
    decided: tuple[tuple[Approval, Sequel], ...]
    """Those that were in view when they were decided, and those that a crash left stranded."""
    minute: int
    """Keeps the ages current."""


def show_queue() -> None:
    if _SEARCH not in st.session_state:  # The page has just been opened.
        _start_over()
    where = _filters()
    slots: list[str | None] = st.session_state[_SLOTS]
    view = _look(where, st.session_state[_PAGE], slots)
    sequels = {approval.id: sequel for approval, sequel in view.decided}
    cards = {each.id: each for each in (*(each for each, _ in view.decided), *view.pending)}
    # The browser drops what is being typed in a card that changes its place. So new cards go last,
    # and one that leaves keeps its slot for as long as a pending card follows.
    slots = [each if each in cards else None for each in slots]
    if not any(approval.id in slots for approval in view.pending):
        slots = [each for each in slots if each]
    st.session_state[_SLOTS] = slots = [*slots, *(each for each in cards if each not in slots)]
    with st.container():
        _toolbar(view, where)
    with st.container():
        for slot in slots:
            if slot is None:
                st.empty()
            elif slot in sequels:
                outcome_card(cards[slot], sequels[slot], key="queue")
            else:
                box = _box(cards[slot])
                approval_card(cards[slot], key="queue", show_conversation=True, select_key=box)
    if view.total > PAGE_SIZE:
        pages, key = math.ceil(view.total / PAGE_SIZE), f"{_PAGE}:{view.page}"
        st.pagination(pages, default=view.page, key=key, on_change=_turn_page, args=(key,))
    _follow_queue(view, where, slots)


def show_one(approval_id: str) -> None:
    try:
        approval, sequel = shown = _look_at(approval_id)
    except NotFound as error:
        shell.show_error(error)
        return
    if sequel:
        outcome_card(approval, sequel, key="linked", in_full=True)
    else:
        approval_card(approval, key="linked", show_conversation=True)
    _follow_one(shown)


def _look(where: ApprovalFilter, page: int, slots: Sequence[str | None]) -> _View:
    approvals = shell.hookline().approvals
    total = approvals.count(where)
    page = max(1, min(page, math.ceil(total / PAGE_SIZE)))
    fresh = approvals.pending(where, limit=PAGE_SIZE, offset=(page - 1) * PAGE_SIZE)
    # A card in view stays there, even when decisions elsewhere move it to an earlier page.
    kept = approvals.get_many([each for each in slots if each])
    gone = sorted((each.verdict.at, each.id, each) for each in kept if each.verdict)[-PAGE_SIZE:]
    decided = {each.id: each for each in approvals.stranded(limit=PAGE_SIZE)}
    decided |= {each.id: each for _, _, each in gone}
    pending = {each.id: each for each in (*kept, *fresh) if not each.verdict}
    shown = [each for each in pending.values() if each.id not in decided][:PAGE_SIZE]
    return _View(
        total,
        page,
        tuple(sorted(shown, key=lambda each: each.created_at)),
        tuple((each, sequel_of(each)) for _, each in sorted(decided.items())),
        int(time.time() // 60),
    )


def _look_at(approval_id: str) -> tuple[Approval, Sequel | None]:
    approval = shell.hookline().approvals.get(approval_id)
    return approval, sequel_of(approval) if approval.verdict else None


@st.fragment(run_every=1)
def _follow_queue(shown: _View, where: ApprovalFilter, slots: Sequence[str | None]) -> None:
    if _look(where, shown.page, slots) != shown:
        st.rerun()


@st.fragment(run_every=1)
def _follow_one(shown: tuple[Approval, Sequel | None]) -> None:
    if _look_at(shown[0].id) != shown:
        st.rerun()


def _filters() -> ApprovalFilter:
    agents, tools = shell.hookline().approvals.pending_names()
    with st.container(horizontal=True):
        search = st.text_input(
            "Search the queue",
            key=_SEARCH,
            placeholder="Search arguments, tools and ids",
            icon=":material/search:",
            label_visibility="collapsed",
            on_change=_start_over,
        )
        return ApprovalFilter(search, agent=_pick("agent", agents), tool=_pick("tool", tools))


def _pick(noun: str, names: list[str]) -> str | None:
    key = f"approvals_{noun}"
    # The filter outlasts the last approval that it matches, or the queue would widen by itself.
    chosen = st.session_state.get(key)
    return st.selectbox(
        noun.title(),
        sorted({*names, chosen}) if chosen else names,
        index=None,
        format_func=visible,
        key=key,
        placeholder=f"Any {noun}",
        label_visibility="collapsed",
        width=190,
        on_change=_start_over,
    )


def _toolbar(view: _View, where: ApprovalFilter) -> None:
    shown = view.pending
    selected = _selected(shown)
    with st.container(horizontal=True, vertical_alignment="center"):
        if shown and not shell.acts_as("approver"):
            st.caption(f"{view.total:,} of yours pending", width="content")
        elif shown:
            everything = len(selected) == len(shown)
            label = "Select none" if everything else f"Select these {len(shown)}"
            st.button(
                label, key=f"select:{everything}", on_click=_select, args=(shown, not everything)
            )
            for decision, icon in (("approve", ":material/check:"), ("reject", ":material/block:")):
                st.button(
                    f"{decision.title()} {len(selected)} selected",
                    key=f"selected:{decision}",
                    icon=icon,
                    disabled=not selected,
                    on_click=_decide_selected,
                    args=(shown, decision),
                )
            st.text_input(
                "Reason for rejecting the selected",
                key=_REASON,
                placeholder="Reason, if you reject",
                label_visibility="collapsed",
                disabled=not selected,
            )
            st.caption(f"{view.total:,} pending", width="content")
        elif where != ApprovalFilter():
            st.info("No pending approval matches. Clear the filters to see them all.")
        else:
            st.info(
                "Nothing waits for a decision. When an agent pauses on a tool call or a question, "
                "it appears here by itself.",
                icon=":material/inbox:",
            )
        if any(not sequel.can_continue for _, sequel in view.decided):
            st.button("Hide decided", type="tertiary", on_click=_clear_slots)
    if not (shown or view.decided) and where == ApprovalFilter():
        links.chat().show("Go to the chat")


def _box(approval: Approval) -> str:
    return f"selected:{approval.id}"


def _selected(shown: Sequence[Approval]) -> list[Approval]:
    return [approval for approval in shown if st.session_state.get(_box(approval))]


def _select(shown: Sequence[Approval], checked: bool) -> None:
    for approval in shown:
        st.session_state[_box(approval)] = checked


def _decide_selected(shown: Sequence[Approval], kind: DecisionType) -> None:
    """Only ticked boxes count, and each belongs to one id, so nothing unseen is decided."""
    selected = {approval.id: approval for approval in _selected(shown)}
    reason = st.session_state.get(_REASON, "").strip() if kind == "reject" else None
    edited = [each for each in selected if kind == "approve" and is_being_edited(each)]
    refusals = shell.hookline().approvals.decide_each(
        (each for each in selected if each not in edited), Decision(kind, message=reason or None)
    )
    for each in edited:
        refusals[each] = InvalidInput("It was left pending, because you are editing it.")
    for each, error in refusals.items():
        note_refusal(selected[each], error)
        if isinstance(error, AlreadyDecided):
            st.toast(plain(str(error)), icon=":material/info:", duration="long")
    if refusals:
        st.toast(
            f"{len(refusals)} of {formats.count(len(selected), 'decision')} did not go through."
        )
    st.session_state[_REASON] = ""


def _clear_slots() -> None:
    st.session_state[_SLOTS] = []


def _turn_page(key: str) -> None:
    _clear_slots()
    st.session_state[_PAGE] = st.session_state[key]


def _start_over() -> None:
    _clear_slots()
    st.session_state[_PAGE] = 1
