"""Following a run while it goes on. The run itself belongs to the executor, not to the page."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import streamlit as st

from agent_lib.records.events import Activity, Event, Progress, Said, Token
from agent_lib.records.runs import Run
from agent_lib.records.wording import excerpt
from agent_lib.ui import shell
from agent_lib.ui.chat import messages
from agent_lib.ui.chat.place import attempt
from agent_lib.ui.chat.progress import LiveTurn
from agent_lib.ui.text import plain

_FIRST_SECONDS = 0.15
_STRETCH_SECONDS = 2.0
_FRAME_SECONDS = 0.04
_PAINT_SECONDS = 0.04
"""The browser draws what arrives together, so the rest of the page waits behind the first token."""


@dataclass
class _Follower:
    run_id: str
    events: Iterator[Event | None]
    turn: LiveTurn = field(default_factory=LiveTurn)
    began: bool = False


class _Slot:
    """A part of the page that is redrawn when it has changed, in a quarter of the time at most."""

    def __init__(self, draw: Callable[[], None]) -> None:
        self._draw = draw
        self._due = 0.0
        self.changed = True
        # Filled at once: if the browser saw it empty, what the user had unfolded would fold.
        self._place = st.empty()
        self.refresh(now=True)

    def refresh(self, now: bool) -> None:
        start = time.monotonic()
        if self.changed and (now or start >= self._due):
            with self._place.container():
                self._draw()
            self.changed = False
            self._due = start + max(_FRAME_SECONDS, 4 * (time.monotonic() - start))


def follow(run: Run, skip: int) -> None:
    """Draw the run's messages after the first `skip`. Waits a moment for the first token."""
    _follow(_Follower(run.run_id, shell.hookline().runs.follow(run.run_id)), skip)


def stop_button(run: Run) -> None:
    """Draw this outside any fragment: only a rerun of the whole page interrupts the stream."""
    # Streamlit's own Stop button would end the following, and not the run.
    st.html("<style>[data-testid=stStatusWidget] button { display: none }</style>")
    stop, icon = shell.hookline().runs.stop, ":material/stop_circle:"
    st.button(
        "Stop", "chat_stop", icon=icon, size="small", on_click=attempt, args=(stop, run.run_id)
    )


@st.fragment(run_every=0.1)
def _follow(follower: _Follower, skip: int) -> None:
    # Streamlit clears what is left of the previous page, and runs other fragments, only between
    # script runs. So the page's own run ends early and the stream goes on in stretches.
    turn, first = follower.turn, not follower.began
    follower.began = True
    if first:
        _wait_for_text(follower)
    runs = shell.hookline().runs
    unattended = runs.workers() == 0
    steps = _Slot(lambda: messages.replies(turn.messages[skip:], None, waiting="running"))
    draft = _Slot(lambda: _draft(turn, unattended))
    if first:
        time.sleep(_PAINT_SECONDS if turn.text else 0)
        return
    deadline = time.monotonic() + _STRETCH_SECONDS
    for event in follower.events:
        had_text = bool(turn.text)
        if event is not None:
            turn.take(event)
            draft.changed = True
            steps.changed |= isinstance(event, Said)
        last = time.monotonic() > deadline
        urgent = last or event is None or (isinstance(event, Token) and not had_text)
        steps.refresh(urgent)
        # The draft stays until the message that replaces it is drawn.
        if not steps.changed:
            draft.refresh(urgent or isinstance(event, Said))
        if last:
            return
        # Reading the session lets Streamlit end this script when the tab has moved on.
        st.session_state.get("anything")
    if runs.get(follower.run_id).status == "running":
        runs.wait(follower.run_id)  # Raises the reason why the run's end could not be stored.
    st.rerun()


def _wait_for_text(follower: _Follower) -> None:
    deadline = time.monotonic() + _FIRST_SECONDS
    for event in follower.events:
        if event is not None:
            follower.turn.take(event)
        if follower.turn.text or time.monotonic() > deadline:
            return


def _draft(turn: LiveTurn, unattended: bool) -> None:
    # Always four elements, each in its place: what a redraw left out would stay on the page.
    if turn.notes:
        st.caption("\\\n".join(map(_note, turn.notes)))
    else:
        st.empty()
    if turn.reasoning:
        messages.reasoning(turn.reasoning, None)
    else:
        st.empty()
    if turn.text:
        messages.answer(turn.text)
    else:
        st.empty()
    if unattended:
        st.warning("No worker is running. This turn waits until you start `hookline worker`.")
    else:
        st.caption(f":shimmer[{plain(_doing(turn))}…]")


def _doing(turn: LiveTurn) -> str:
    if not turn.model:
        return "Working"
    if turn.failed_model == turn.model:
        return f"{turn.model} is answering again"
    replaced = f" in place of {turn.failed_model}" if turn.failed_model else ""
    return f"{turn.model} is answering{replaced}"


def _note(event: Activity | Progress) -> str:
    if isinstance(event, Activity):
        call = f"{event.subagent} calls {event.tool} {messages.arguments(event.args)}"
        return f":material/account_tree: {plain(call)}"
    value = event.value
    text = excerpt(value, 200) if isinstance(value, str) else messages.arguments(value)
    return f":material/arrow_right: {plain(text)}"
