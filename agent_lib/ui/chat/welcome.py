"""What the page says of the agent: who it is, what to try, and what is wrong with it."""

from typing import TYPE_CHECKING

import streamlit as st

from agent_lib.records.errors import HooklineError
from agent_lib.ui import shell
from agent_lib.ui.chat.place import Place
from agent_lib.ui.chat.sending import Outgoing, send
from agent_lib.ui.text import plain

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

_REAL_MODEL = """\
Put these in a `.env` file where you start Hookline, or in the environment, and start it again. \
Any OpenAI-compatible service works: OpenAI, DeepSeek, Qwen, Kimi, Ollama, vLLM.

```bash
OPENAI_API_KEY=your-key
HOOKLINE_MODEL=the-model-name
# Unless it is OpenAI. For Ollama:
OPENAI_BASE_URL=http://localhost:11434/v1
```

`hookline.toml` can name several models. To chat with your own agent:

```bash
hookline serve --agent my_agent.py:graph
```
"""


def load_agent(place: Place) -> "Agent | None":
    """Says why, if the agent does not load or its last edit does not."""
    agents = shell.hookline().agents
    try:
        agent = agents.get(place.agent)
    except HooklineError as error:
        st.error(plain(str(error)), icon=":material/error:")
        return None
    if problem := agents.problem(place.agent):
        st.warning(
            f"**Your last edit does not load, so the version before it answers.**\n\n"
            f"{plain(problem)}",
            icon=":material/code_off:",
        )
    return agent


def introduce(place: Place) -> None:
    if place.missing:
        st.info("That thread does not exist, or was deleted. This is a new chat.")
    st.space("large")
    st.title(f"Chat with {plain(place.agent)}", anchor=False)


def describe(agent: "Agent") -> None:
    if agent.description:
        st.markdown(plain(agent.description))
    st.caption("Each answer links to a timeline of every hook, model call and tool behind it.")
    if agent.scripted:
        st.info(
            "**The demo model is scripted.** It follows fixed rules and understands only a few "
            "requests. The middleware and tools that it drives are real.",
            icon=":material/theater_comedy:",
        )
        with st.expander("Connect a real model", icon=":material/power:"):
            st.markdown(_REAL_MODEL)


def scripted_note() -> None:
    with st.popover(
        "Scripted demo model", icon=":material/theater_comedy:", type="tertiary", size="small"
    ):
        st.markdown(f"**Connect a real model**\n\n{_REAL_MODEL}")


def suggestions(place: Place, agent: "Agent", busy: bool) -> None:
    for number, suggestion in enumerate(agent.suggestions):
        st.button(
            plain(suggestion.label),
            f"suggestion_{number}",
            size="small",
            disabled=busy,
            on_click=lambda prompt: send(place, Outgoing(prompt)),
            args=(suggestion.prompt,),
        )
