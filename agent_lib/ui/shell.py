"""What all pages share: one Hookline, the launch options, the navigation and error display."""

import gc
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from agent_lib.api.runs import DEFAULT_AGENT
from agent_lib.records.errors import HooklineError
from agent_lib.ui.links import HOME, PAGES, page_file
from agent_lib.ui.text import plain

if TYPE_CHECKING:
    from agent_lib.hookline import Hookline

_ICON = str(Path(__file__).with_name("icon.svg"))


@dataclass(frozen=True)
class Launch:
    """What the dashboard was started with."""

    agent: str = DEFAULT_AGENT
    """The name of an agent that `hookline().load` knows."""
    context: dict[str, Any] | None = None
    state: dict[str, Any] | None = None


_hookline: "Hookline | None" = None
_launch: Launch | None = None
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
    """The one `Hookline` of this process."""
    return _hookline or _open(None)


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
    """Do in the background what the first message and the first chart would wait for."""

    def work() -> None:
        # The page that needs the agent meets the same error, and shows it.
        with suppress(HooklineError):
            hookline().load(launch().agent)
        _import_chart_libraries()
        # Streamlit collects garbage after every rerun, which would walk all these modules.
        gc.collect()
        gc.freeze()

    threading.Thread(target=work, name="hookline-warm-up", daemon=True).start()


def _import_chart_libraries() -> None:
    for name in ("pandas", "pyarrow", "plotly.graph_objects"):
        import_module(name)


def navigation() -> st.Page:
    """Draw the navigation and return the page to run."""
    st.set_page_config(page_title="Hookline", page_icon=_ICON)
    st.logo(_ICON, size="large")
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
        if page_file(name).exists()  # TEMPORARY: until every page exists
    }
    if HOME not in pages:  # TEMPORARY
        pages = {HOME: st.Page(lambda: st.write("Hookline"), title="Chat", default=True), **pages}
    page = st.navigation(list(pages.values()), position="top")
    st.set_page_config(
        page_title=f"{page.title} · Hookline",
        layout="centered" if page is pages.get(HOME) else "wide",
    )
    _follow_pending(pending)
    if page is not pages.get(HOME):
        # Plotly takes pandas from `sys.modules`, even while the warm-up is half way through it.
        _import_chart_libraries()
    return page


@st.fragment(run_every=3)
def _follow_pending(shown: int) -> None:
    """Redraw when another tab, a command or a script has changed the count."""
    if hookline().approvals.count() != shown:
        st.rerun()


def show_error(error: Exception) -> bool:
    """Put a message on the page in place of a traceback, which Streamlit has logged."""
    if isinstance(error, HooklineError):
        message = plain(str(error))
    else:
        message = (
            f"This page failed with an unexpected {plain(type(error).__name__)}. Reload to try "
            "again. The details are in the terminal where Hookline runs."
        )
    st.error(message, icon=":material/error:")
    return True
