"""The usual Streamlit chat. `?earlier=N` opens it with that many messages. It stores nothing."""

from typing import Any

import streamlit as st

from benchmarks import agents


@st.cache_resource
def graph() -> Any:
    return agents.chat()


agent = graph()
if "messages" not in st.session_state:
    earlier = agents.history(int(st.query_params.get("earlier", 0)))
    st.session_state.messages = [(message.type, message.text) for message in earlier]
messages = st.session_state.messages

for role, text in messages:
    st.chat_message(role).markdown(text)
if asked := st.chat_input():
    messages.append(("human", asked))
    st.chat_message("human").markdown(asked)
    chunks = agent.stream({"messages": messages}, stream_mode="messages")
    messages.append(("ai", st.chat_message("ai").write_stream(chunk.text for chunk, _ in chunks)))
