"""Agents for the chat's tests. They talk to the provider that the environment names.

The dashboard loads a copy of this file. Tools write and wait for files in its working directory.
"""

import operator
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
)
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.types import Command


def model(name, **settings):
    return ChatOpenAI(model=name, max_retries=0, stream_usage=True, **settings)


@dataclass
class Context:
    user: str = "nobody"


class State(AgentState):
    basket: Annotated[list[str], operator.add]


@tool
def send(to: str) -> str:
    """Send a letter."""
    with Path("sent.txt").open("a") as file:
        file.write(f"{to}\n")
    return f"Sent to {to}"


@tool
def repeat(text: str, times: int = 1) -> str:
    """Repeat a text."""
    return text * times


@tool
def buy(item: str, runtime: ToolRuntime[Context, State]) -> Command:
    """Put an item in the basket."""
    basket = " ".join([*runtime.state["basket"], item])
    user = runtime.context.user if runtime.context else "nobody"
    result = ToolMessage(f"{user} has {basket}", tool_call_id=runtime.tool_call_id)
    return Command(update={"basket": [item], "messages": [result]})


@tool
def wait_for(file: str, runtime: ToolRuntime) -> str:
    """Wait until a file exists."""
    runtime.stream_writer(f"Looking for {file}")
    while not Path(file).exists():
        time.sleep(0.02)
    return "Found"


researcher = create_agent(model("inner"), [wait_for], name="researcher")


@tool
def delegate(task: str) -> str:
    """Ask a subagent."""
    researcher.invoke({"messages": [task]})
    return "Delegated"


main = create_agent(
    model("main"),
    [send, repeat, buy, wait_for, delegate],
    middleware=[
        PIIMiddleware("email"),
        HumanInTheLoopMiddleware({"send": True}),
        TodoListMiddleware(),
    ],
    state_schema=State,
    context_schema=Context,
)
backed = create_agent(model("main"), middleware=[ModelFallbackMiddleware(model("backup"))])
blind = create_agent(model("main", profile={"image_inputs": False, "pdf_inputs": False}))
brief = create_agent(
    model("main"),
    middleware=[
        SummarizationMiddleware(model("inner"), trigger=("messages", 3), keep=("messages", 1))
    ],
)
