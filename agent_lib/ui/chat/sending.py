"""Sending a message, and keeping one that was refused."""

from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import streamlit as st

from agent_lib.records.attachments import name_of
from agent_lib.records.errors import HooklineError, ThreadBusy, ThreadPaused
from agent_lib.records.runs import Turn
from agent_lib.ui import shell
from agent_lib.ui.chat import inputs, messages
from agent_lib.ui.chat.place import Place
from agent_lib.ui.text import plain

_BOX = "chat_box"
_UNSENT = "chat_unsent"
_MEGABYTE = 2**20


@dataclass(frozen=True)
class Outgoing:
    text: str
    files: tuple[tuple[str, bytes], ...] = ()
    blocks: tuple[dict[str, Any], ...] = ()
    instead_of: Turn | None = None
    model: str | None = None
    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class _Unsent:
    place: Place
    message: Outgoing
    error: HooklineError


@dataclass
class _Box:
    """The message box. A new key empties it, so that a draft stays out of other threads."""

    thread_id: str | None = None
    key: str = field(default_factory=lambda: f"chat_input_{uuid4().hex}")


def send(place: Place, message: Outgoing, reject_pending: bool = False) -> None:
    # A click elsewhere ends this script at its next use of the session, so those uses come first.
    hookline, unsent, chosen = shell.hookline(), _unsent(), inputs.chosen_for(place)
    box = _box()
    unsent.pop(message.id, None)
    try:
        attached = [hookline.threads.attach(name, data) for name, data in message.files]
        blocks = [*message.blocks, *attached]
        context, state = chosen.for_message(place)
        run = hookline.runs.start(
            place.agent,
            message.text,
            thread_id=place.thread_id,
            context=context,
            state=state,
            blocks=blocks,
            instead_of=message.instead_of.run.run_id if message.instead_of else None,
            model=message.model,
            reject_pending=reject_pending,
        )
    except HooklineError as error:
        unsent[message.id] = _Unsent(place, message, error.with_traceback(None))
        return
    chosen.context = chosen.state = None
    box.thread_id = run.thread_id
    place.open_thread(run.thread_id)


def send_again(place: Place, turn: Turn, model: str | None = None) -> None:
    asked = turn.messages[0]
    send(place, Outgoing(asked.text, blocks=asked.blocks, instead_of=turn, model=model))


def composer(place: Place) -> None:
    """Call this outside any container, or the page does not scroll with the answer."""
    limit = shell.hookline().settings.limits.attachment_bytes
    if _box().thread_id != place.thread_id and not place.missing:
        st.session_state[_BOX] = _Box(place.thread_id)
    key = _box().key
    st.chat_input(
        "This thread is read-only" if place.read_only else "Send a message",
        key=key,
        accept_file="multiple",
        max_upload_size=-(-limit // _MEGABYTE),
        disabled=place.read_only,
        on_submit=_submit,
        args=(place, key),
    )


def unsent_messages(place: Place, paused: bool) -> None:
    """A message that was refused in a thread that has since gone is shown wherever the tab is."""
    for unsent in list(_unsent().values()):
        if unsent.place.key == place.key or (place.missing and unsent.place.thread):
            with st.container(border=True):
                _unsent_card(place, unsent, paused)


def _submit(place: Place, key: str) -> None:
    if value := st.session_state[key]:
        files = tuple((file.name, file.getvalue()) for file in value.files)
        send(place, Outgoing(value.text, files))


def _unsent_card(place: Place, unsent: _Unsent, paused: bool) -> None:
    message, error = unsent.message, unsent.error
    if isinstance(error, ThreadPaused):
        reason = "The agent was waiting for a decision. Decide first, or reject what is pending."
    elif isinstance(error, ThreadBusy):
        reason = "The agent was still answering. Wait for it, or stop it."
    else:
        reason = plain(str(error))
    st.warning(f"**Not sent.** {reason}", icon=":material/unsubscribe:")
    messages.folded_text(message.text, f"unsent_{message.id}", "message.txt")
    names = [*map(name_of, message.blocks), *(name for name, _ in message.files)]
    if names:
        st.caption(f":material/attach_file: {plain(', '.join(names))}")
    with st.container(horizontal=True):

        def button(label: str, action: Any, *args: Any, **options: Any) -> None:
            st.button(label, f"{label}_{message.id}", on_click=action, args=args, **options)

        if paused:
            button("Reject what is pending and send", send, place, message, True, type="primary")
        else:
            button("Send again", send, place, message)
        if names and message.text.strip():
            button("Send without attachments", send, place, replace(message, files=(), blocks=()))
        if not names and not message.instead_of:
            button("Put back in the box", _put_back, message)
        button("Discard", _forget, message, type="tertiary")


def _put_back(message: Outgoing) -> None:
    st.session_state[_box().key] = message.text
    _forget(message)


def _forget(message: Outgoing) -> None:
    _unsent().pop(message.id, None)


def _box() -> _Box:
    box: _Box = st.session_state.setdefault(_BOX, _Box())
    return box


def _unsent() -> dict[str, _Unsent]:
    unsent: dict[str, _Unsent] = st.session_state.setdefault(_UNSENT, {})
    return unsent
