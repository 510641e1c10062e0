"""Hookline's dashboard. Start it with `hookline serve` or `streamlit run app.py`."""

import streamlit as st

from agent_lib.ui import server, shell


def main() -> None:
    shell.navigation().run()


app = st.App(main, **server.prepare())
