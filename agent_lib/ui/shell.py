"""What all pages share: one Hookline, the launch options, the navigation and error display."""

import gc
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from agent_lib.api.runs import DEFAULT_AGENT
from agent_lib.records import formats
from agent_lib.records.errors import Forbidden, HooklineError
from agent_lib.records.people import Role
from agent_lib.ui.links import HOME, PAGES, page_file
from agent_lib.ui.signin.sessions import Session, Sessions
from agent_lib.ui.text import plain

if TYPE_CHECKING:
    from agent_lib.hookline import Hookline

_ICON = Path(__file__).with_name("icon.svg").read_text(encoding="utf-8")
_SIDEBAR_PIXELS = 220
"""Narrow enough to leave Approvals in the navigation of a window 800 pixels wide."""
_RIGHTS: dict[Role, str] = {
    "member": "You see your own threads, traces, comparisons, usage and memories.",
    "approver": "You see your own work, and you see and decide everyone's approvals.",
    "admin": "You see everyone's work, decide approvals and edit agents.",
}


@dataclass(frozen=True)
class Launch:
    """What the dashboard was started with."""

    agent: str = DEFAULT_AGENT
    """The name of an agent that `hookline().agents.get` knows."""
    context: dict[str, Any] | None = None
    state: dict[str, Any] | None = None


_hookline: "Hookline | None" = None
_launch: Launch | None = None
_sessions: Sessions | None = None
_opening = threading.Lock()
_launching = threading.Lock()


def start(
    db: str | None = None,
    target: str | None = None,
    context: dict[str, Any] | None = None,
    state: dict[str, Any] | None = None,
) -> Launch:
    """Open the database and load the agent now. Otherwise both happen on first use."""
    global _launch
    opened = _open(db)
    target = target or os.environ.get("HOOKLINE_AGENT")
    _launch = Launch(opened.load(target).name if target else DEFAULT_AGENT, context, state)
    return _launch


def hookline() -> "Hookline":
    """The `Hookline` of this process, as the person at this page may use it."""
    session = _session()
    return unrestricted().for_person(session.person) if session else unrestricted()


def unrestricted() -> "Hookline":
    """For the server itself. Pages use `hookline`."""
    return _hookline or _open(None)


def require_sign_in(sessions: Sessions) -> None:
    global _sessions
    _sessions = sessions
    unrestricted().sign_outs.follow()


def is_live(session: Session) -> bool:
    return time.time() < session.expires_at and not unrestricted().sign_outs.has(session.id)


def acts_as(role: Role) -> bool:
    """Whether to offer what takes this role. It is the facade that refuses."""
    session = _session()
    return session is None or session.person.is_at_least(role)


def _session() -> Session | None:
    """None if there is no sign-in."""
    if _sessions is None:
        return None
    if (session := _sessions.current()) is None or not is_live(session):
        raise Forbidden("You are signed out. Reload the page to sign in.")
    return session


def launch() -> Launch:
    with _launching:
        return _launch or start()


def close() -> None:
    global _hookline, _launch
    with _opening:
        if _hookline is not None:
            _hookline.close()
        _hookline = _launch = None


def _open(db: str | None) -> "Hookline":
    global _hookline
    with _opening:
        if _hookline is None:
            from agent_lib.hookline import Hookline

            _hookline = Hookline(db=db)
            _hookline.start_upkeep()
        return _hookline


def warm_up() -> None:
    """Do in the background what the first message would wait for."""

    # A page gives way at each element that it sends, and would then wait 5 ms for a busy thread.
    sys.setswitchinterval(0.0005)

    def work() -> None:
        # What the first page needs comes first. Streamlit reads the logo with NumPy and Pillow.
        for name in ("numpy", "PIL.Image", "agent_lib.ui.chat.turns"):
            import_module(name)
        # The page that needs the agent meets the same error, and shows it.
        with suppress(HooklineError):
            unrestricted().load(launch().agent)
        _freeze()

    threading.Thread(target=work, name="hookline-warm-up", daemon=True).start()


def _freeze() -> None:
    """Streamlit collects garbage after every rerun, which would walk every module imported."""
    gc.collect()
    gc.freeze()


@cache
def _import_chart_libraries() -> None:
    """They take 75 MiB, which someone who only chats never needs."""
    for name in ("pandas", "pyarrow", "plotly.graph_objects"):
        import_module(name)
    _freeze()


def navigation() -> st.Page:
    """Draw the navigation and return the page to run."""
    pending = hookline().approvals.count()
    pages = {
        name: st.Page(
            page_file(name),
            title=f"Approvals ({pending:,})" if name == "approvals" and pending else name.title(),
            icon=icon,
            url_path=name,
            default=name == HOME,
        )
        for name, icon in PAGES.items()
    }
    if session := _session():
        title = plain(session.person.name)
        pages["account"] = st.Page(
            lambda: _account(session), title=title, icon=":material/person:", url_path="account"
        )
    # Ahead of the navigation, or the browser asks Google for the page's Material icon.
    st.set_page_config(page_icon=_ICON, initial_sidebar_state=_SIDEBAR_PIXELS)
    page = st.navigation(list(pages.values()), position="top")
    st.set_page_config(
        page_title=f"{'Account' if page is pages.get('account') else page.title} · Hookline",
        layout="centered" if page is pages[HOME] else "wide",
    )
    st.logo(_ICON, size="large")
    _follow_pending(pending, time.monotonic())
    if page is not pages[HOME]:
        # Plotly takes pandas from `sys.modules`, even while another tab is half way through it.
        _import_chart_libraries()
    return page


def _account(session: Session) -> None:
    role = session.person.role
    st.header(plain(session.person.name), anchor=False)
    st.markdown(f":gray-badge[{role.title()}] {_RIGHTS[role]}")
    st.caption(f"Signed in until {formats.moment(session.expires_at)}.")
    # The gate then sends each tab of this session to the sign-in page.
    if st.button("Sign out", icon=":material/logout:"):
        unrestricted().sign_outs.add(session.id, session.expires_at)


@st.fragment(run_every=3)
def _follow_pending(shown: int, counted_at: float) -> None:
    """Redraw when another tab, a command or a script has changed the count."""
    if time.monotonic() > counted_at + 1 and hookline().approvals.count() != shown:
        st.rerun()


def show_error(error: Exception) -> bool:
    """Put a message on the page in place of a traceback. An unexpected one is logged."""
    if isinstance(error, HooklineError):
        message = plain(str(error))
    else:
        message = (
            f"This page failed with an unexpected {plain(type(error).__name__)}. Reload to try "
            "again. The details are in the terminal where Hookline runs."
        )
    st.error(message, icon=":material/error:")
    return True
