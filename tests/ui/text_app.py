"""A page that shows `sample.json` through one of the text functions, for the browser tests."""

import json
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

from agent_lib.records.errors import InvalidInput
from agent_lib.ui import server
from agent_lib.ui.text import answer_markdown, chart_text, plain


def fail(text):
    raise InvalidInput(text) if text.startswith("refused") else KeyError(text)


def chart(text):
    safe = chart_text(text)
    st.plotly_chart(go.Figure(go.Bar(x=[1], y=[1], hovertemplate=safe), {"title": safe}))


SHOW = {
    "markdown": lambda text: st.markdown(plain(text)),
    "label": lambda text: st.expander(plain(text)),
    "answer": lambda text: st.markdown(answer_markdown(text)),
    "chart": chart,
    "error": fail,
}


def main():
    how, texts = json.loads(Path("sample.json").read_text())
    for number, text in enumerate(texts):
        with st.container(key=f"sample-{number}"):
            SHOW[how](text)
    st.text("The end")


app = st.App(main, **server.prepare() | {"lifespan": None})
