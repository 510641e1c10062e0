"""Dialogs that stay open when the page redraws because something happened elsewhere."""

from collections.abc import Callable
from typing import Any, NoReturn

import streamlit as st

_OPEN = "chat_dialog"


def button(label: str, title: str, about: str, body: Callable[[], None], **options: Any) -> None:
    """A button that opens `body` in a dialog, for as long as `about` stays the same."""
    name = label, about
    st.button(
        label, f"dialog_{title}", on_click=st.session_state.update, args=({_OPEN: name},), **options
    )
    if st.session_state.get(_OPEN) == name:
        st.dialog(title, on_dismiss=_forget)(body)()


def close() -> NoReturn:
    _forget()
    st.rerun()


def _forget() -> None:
    st.session_state.pop(_OPEN, None)
