"""A thread's turns, with what can be done to each."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from agent_lib.records.attachments import name_of
from agent_lib.records.messages import Message
from agent_lib.records.runs import BadgeKind, Run, Turn
from agent_lib.records.thread_export import answer_facts
from agent_lib.ui import links, shell
from agent_lib.ui.agents.structured import structured_card
from agent_lib.ui.approvals.card import approval_card
from agent_lib.ui.chat import live, messages
from agent_lib.ui.chat.place import Place, attempt
from agent_lib.ui.chat.sending import Outgoing, send, send_again
from agent_lib.ui.text import plain

PAGE = 8
_EDITING = "chat_editing"
_WINDOW = "chat_window"
_BADGES: dict[BadgeKind, tuple[str, str]] = {
    "fallback": ("Fallback", ":material/alt_route:"),
    "retry": ("Retried", ":material/replay:"),
    "redaction": ("Redaction", ":material/visibility_off:"),
    "summary": ("Summary", ":material/compress:"),
    "trim": ("Trimmed", ":material/content_cut:"),
    "limit": ("Limit", ":material/speed:"),
    "ended": ("Ended early", ":material/last_page:"),
    "replaced": ("Reply replaced", ":material/find_replace:"),
    "guard": ("Guard", ":material/shield:"),
}
_PII_TYPE = re.compile(r"PIIMiddleware\[(.+?)\]")
_MARKERS: dict[BadgeKind, str] = {
    "summary": "Here earlier messages were summarized for the model. You still see them all.",
    "trim": "Here messages were trimmed from the model's context. You still see them all.",
}


def in_view(place: Place) -> list[Turn]:
    """The last turns. The first of them stays first for a while, as moving it redraws them all."""
    if place.thread is None or place.thread.head_run_id is None:
        return []
    key, size, first = st.session_state.get(_WINDOW, (None, PAGE, None))
    size = size if key == place.key else PAGE
    turns = shell.hookline().threads.turns_to(place.thread.head_run_id, limit=size + PAGE)
    ids = [turn.run.run_id for turn in turns]
    turns = turns[ids.index(first) :] if first in ids[:-size] else turns[-size:]
    st.session_state[_WINDOW] = place.key, size, turns[0].run.run_id
    return turns


def show(place: Place, turns: Sequence[Turn]) -> None:
    if not turns:
        return
    head = turns[-1].run
    free = not place.read_only and head.status not in ("running", "paused")
    with st.container(horizontal_alignment="center"):
        if turns[0].run.parent_run_id:
            label, icon = "Load earlier messages", ":material/history:"
            st.button(
                label, "chat_earlier", icon=icon, on_click=_load_earlier, args=(place, len(turns))
            )
    slots = [st.container() for _ in turns]
    # Newest first, so that the first token does not wait for the history.
    for slot, turn in zip(reversed(slots), reversed(turns), strict=True):
        with slot:
            _turn(place, turn, free, last=turn.run is head)
    if free and place.thread and shell.hookline().threads.has_later_turns(place.thread):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(
                ":material/fork_right: Your next message starts a new branch here. "
                "The later turns are kept."
            )
            switch = shell.hookline().threads.switch
            st.button("Back to the later turns", on_click=attempt, args=(switch, head.run_id))


def _turn(place: Place, turn: Turn, free: bool, last: bool) -> None:
    run = turn.run
    asked = bool(turn.messages) and turn.messages[0].role == "user"
    if asked:
        with st.chat_message("user", avatar=":material/person:"):
            _question(place, turn, free)
    for kind, words in _MARKERS.items():
        if any(badge.kind == kind for badge in run.badges):
            st.caption(f"{_BADGES[kind][1]} {words}", text_alignment="center")
    with st.chat_message("assistant", avatar=":material/smart_toy:"):
        if last and run.status == "running":
            live.follow(run, skip=asked)
            return
        waiting = "waiting for a decision" if run.status == "paused" else "no result"
        messages.replies(_without_card(turn)[asked:], run.run_id, waiting)
        _ending(place, turn, free, last)
        _footer(place, turn, free, last)


def _without_card(turn: Turn) -> list[Message]:
    """A structured response arrives as a tool call or as JSON text, and its card replaces both."""
    said, response = list(turn.messages), turn.run.structured_response
    if response is None or not said:
        return said
    last = said[-1]
    if last.role == "tool" and last.text.startswith("Returning structured response"):
        said.pop()
        at = max(n for n, message in enumerate(said) if message.role != "tool")
        calls = tuple(call for call in said[at].tool_calls if call.id != last.tool_call_id)
        said[at] = replace(said[at], tool_calls=calls)
    elif last.role == "assistant":
        with suppress(ValueError):
            if json.loads(last.text) == response:
                said[-1] = replace(last, text="")
    return said


def _load_earlier(place: Place, shown: int) -> None:
    st.session_state[_WINDOW] = place.key, shown + 2 * PAGE, None


def _action(
    label: str, icon: str, run: Run, action: Callable[..., Any], *args: Any, **options: Any
) -> None:
    options = {"type": "tertiary", "size": "small", "icon": f":material/{icon}:", **options}
    st.button(label, f"{icon}_{run.run_id}", on_click=action, args=args, **options)


def _question(place: Place, turn: Turn, free: bool) -> None:
    run = turn.run
    if free and st.session_state.get(_EDITING) == run.run_id:
        _editor(place, turn)
        return
    with st.container(horizontal=True):
        with st.container():
            messages.user_message(turn.messages[0], f"{run.run_id}_asked")
        if run.status == "running" and len(turn.branches) == 1:
            return
        with st.container(horizontal=True, width="content", vertical_alignment="center"):
            if len(turn.branches) > 1:
                _switcher(turn, free)
            if not place.read_only:
                _action("Edit", "edit", run, _edit, run.run_id, disabled=not free)


def _switcher(turn: Turn, free: bool) -> None:
    at, switch = turn.branches.index(turn.run.run_id), shell.hookline().threads.switch

    def arrow(icon: str, words: str, to: int) -> None:
        there = 0 <= to < len(turn.branches)
        other = turn.branches[to] if there else None
        _action(
            "", icon, turn.run, attempt, switch, other, disabled=not (free and there), help=words
        )

    arrow("chevron_left", "Previous branch", at - 1)
    st.caption(f"{at + 1} / {len(turn.branches)}", width="content")
    arrow("chevron_right", "Next branch", at + 1)


def _edit(run_id: str | None) -> None:
    st.session_state[_EDITING] = run_id


def _editor(place: Place, turn: Turn) -> None:
    asked, key = turn.messages[0], f"editor_{turn.run.run_id}"

    def submit() -> None:
        kept = tuple(asked.blocks[at] for at in sorted(st.session_state.get(f"{key}_kept", ())))
        _edit(None)
        send(place, Outgoing(st.session_state[f"{key}_text"], blocks=kept, instead_of=turn))

    with st.form(key, border=False):
        st.text_area("Edit your message", asked.text, key=f"{key}_text", height="content")
        if numbers := list(range(len(asked.blocks))):
            st.multiselect(
                "Attachments", numbers, numbers, lambda at: name_of(asked.blocks[at]), f"{key}_kept"
            )
        redacted = " What was redacted is sent as you see it here." if asked.withheld else ""
        st.caption(f"This starts a new branch, and keeps the present one.{redacted}")
        with st.container(horizontal=True):
            st.form_submit_button("Send", type="primary", on_click=submit)
            st.form_submit_button("Cancel", on_click=_edit, args=(None,))


def _ending(place: Place, turn: Turn, free: bool, last: bool) -> None:
    run, runs = turn.run, shell.hookline().runs
    if run.structured_response is not None:
        structured_card(run.structured_response)
    if run.status == "completed" and not run.answer and run.structured_response is None:
        st.caption("The agent ended its turn without an answer.")
    for approval in run.approvals:
        approval_card(approval, key=f"chat_{approval.id}")
    if run.status == "failed":
        st.error(plain((run.error or "The run failed.")[:2000]), icon=":material/error:")
    elif run.status == "stopped":
        st.caption(":material/stop_circle: Stopped")
    if run.status not in ("failed", "stopped") or not free:
        return
    steps = any(message.tool_calls for message in turn.messages)
    resumable = last and (steps or run.status == "stopped") and runs.can_resume(run.run_id)
    with st.container(horizontal=True):
        if resumable:
            words = "Go on from the last step. No tool that started runs again."
            _action(
                "Continue",
                "play_arrow",
                run,
                attempt,
                runs.resume,
                run.run_id,
                type="primary",
                help=words,
            )
        words = "Send the message again, on a new branch." + " Its tools may run again." * steps
        kind = "secondary" if resumable or not last else "primary"
        _action("Retry", "replay", run, send_again, place, turn, type=kind, help=words)


def _footer(place: Place, turn: Turn, free: bool, last: bool) -> None:
    run = turn.run
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(plain(" · ".join(answer_facts(run))), width="content")
            for badge in run.badges:
                label, icon = _BADGES[badge.kind]
                if pii := _PII_TYPE.match(badge.text):
                    label += f": {plain(pii[1])}"
                link = links.timeline(run.run_id, badge.span_id)
                link.show(f":orange-badge[{icon} {label}]", icon=None, help=plain(badge.text))
        for badge in run.badges:
            if badge.kind == "fallback":
                st.caption(plain(badge.text))
        with st.container(horizontal=True, vertical_alignment="center"):
            links.timeline(run.run_id).show(":small[Timeline]")
            if place.read_only:
                return
            if not run.partial:
                links.compare(run.run_id).show(":small[Compare]")
            if run.status == "completed":
                _action("Regenerate", "refresh", run, send_again, place, turn, disabled=not free)
            if run.status != "paused" and not run.partial:
                _other_model(place, turn, free)
            if not last:
                fork, words = shell.hookline().threads.fork, "Go on from just after this turn."
                _action(
                    "Fork",
                    "fork_right",
                    run,
                    attempt,
                    fork,
                    run.run_id,
                    disabled=not free,
                    help=words,
                )


def _other_model(place: Place, turn: Turn, free: bool) -> None:
    key = f"models_{turn.run.run_id}"

    def choose(model: str) -> None:
        st.session_state[key] = False
        send_again(place, turn, model)

    # Filled only when open, as the list of models needs LangChain.
    menu = st.popover(
        "Other model", type="tertiary", size="small", key=key, on_change="rerun", disabled=not free
    )
    if menu.open:
        menu.caption("Regenerate with")
        for model, label in model_labels().items():
            menu.button(
                plain(label), f"{key}_{model}", type="tertiary", on_click=choose, args=(model,)
            )


def model_labels() -> dict[str, str]:
    from agent_lib.agents.demo import SCRIPTED_MODELS

    names = shell.hookline().agents.models()
    return {name: f"{name} (scripted)" if name in SCRIPTED_MODELS else name for name in names}
