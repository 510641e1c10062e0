import asyncio
import operator
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pytest
from deepagents import create_deep_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, MessagesState, StateGraph

from agent_lib import Hookline, instrument
from agent_lib.storage.checkpointer import RunSaver
from agent_lib.storage.database import Database
from agent_lib.storage.packing import Packer
from agent_lib.storage.scrubber import Scrubber
from tests.support.stacks import build, layer, stored_bytes


def test_it_passes_langgraphs_conformance_suite():
    with closing(Database("memory")) as db:

        @checkpointer_test(name="RunSaver")
        async def saver():
            yield RunSaver(db, Packer("thread", Scrubber()), "run")

        report = asyncio.run(validate(saver))
    assert [failure for each in report.results.values() for failure in each.failures or ()] == []
    assert report.passed_all_base()


def payload_bytes():
    with closing(sqlite3.connect("hookline.db")) as connection:
        tables = ("objects", "checkpoints", "trace_parts")
        sizes = (connection.execute(f"SELECT sum(length(body)) FROM {name}") for name in tables)
        return sum(size.fetchone()[0] for size in sizes)


def test_a_thread_grows_by_the_same_amount_each_turn(hookline):
    agent = hookline.load(build(middleware=[layer("One")]))
    sizes = []
    for turn in range(80):
        hookline.ask(agent, f"Turn {turn}", thread_id="t")
        sizes.append(payload_bytes())
    assert sizes[79] - sizes[49] < 1.5 * (sizes[39] - sizes[9])


@pytest.mark.both_databases
def test_a_long_message_is_stored_once(hookline, db):
    agent = hookline.load(build(middleware=[layer("One")]))
    block = {"type": "image", "base64": "QUJD" * 5000, "mime_type": "image/png"}
    hookline.ask(agent, "Look", thread_id="t", blocks=[block])
    hookline.ask(agent, "Again", thread_id="t", blocks=[block])
    assert stored_bytes(db).count(b"QUJD" * 5000) == 1


@pytest.mark.both_databases
def test_a_deep_agents_history_survives_restarts_and_snapshots(provider, db):
    instrument()
    graph = create_deep_agent(provider.model())
    for turns in (range(20), range(20, 40)):
        with Hookline(db=db) as hookline:
            for turn in turns:
                hookline.ask(hookline.load(graph), str(turn), thread_id="t")
    sent = [m["content"] for m in provider.requests[-1].messages if m["role"] != "system"]
    assert sent == [str(turn // 2) for turn in range(79)]


@dataclass
class Cart:
    items: list


class Shop(MessagesState):
    cart: Any
    visits: Annotated[list, operator.iadd]


@pytest.mark.both_databases
def test_objects_in_state_and_a_subgraphs_own_memory_come_back(db):
    class Inner(MessagesState):
        calls: Annotated[int, operator.add]

    inner = StateGraph(Inner).add_node("count", lambda state: {"calls": 1}).add_edge(START, "count")
    counter = inner.compile(checkpointer=True)

    def shop(state):
        cart = Cart([*state.get("cart", Cart([])).items, "tea"])
        calls = counter.invoke({"messages": []})["calls"]
        text = f"{len(cart.items)} {len(state['visits'])} {calls}"
        return {"cart": cart, "visits": [1], "messages": AIMessage(text)}

    graph = StateGraph(Shop).add_node(shop).add_edge(START, "shop").compile()
    for expected in ("1 0 1", "2 1 2", "3 2 3"):
        with Hookline(db=db) as hookline:
            assert hookline.ask(hookline.load(graph), "Buy", thread_id="t").answer == expected


def test_state_that_cannot_be_saved_fails_the_run_and_not_the_thread(hookline):
    def shop(state):
        cart = object() if state["messages"][-1].text == "Bad" else None
        return {"cart": cart, "messages": AIMessage(str(len(state["messages"])))}

    agent = hookline.load(StateGraph(Shop).add_node(shop).add_edge(START, "shop").compile())
    assert "could not be saved" in hookline.ask(agent, "Bad", thread_id="t").error
    assert hookline.ask(agent, "Good", thread_id="t").answer == "3"


def test_an_artifact_that_cannot_be_stored_leaves_its_description(hookline):
    @tool(response_format="content_and_artifact")
    def add(a: int, b: int):
        """Add."""
        return a + b, {"lock": threading.Lock()}

    agent = hookline.load(build(tools=[add]))
    assert [hookline.ask(agent, "Add", thread_id="t").answer for _ in "ab"] == ["It is 3."] * 2


def test_memory_leaves_no_file():
    with Hookline(db="memory") as hookline:
        assert hookline.ask(hookline.load(build()), "Add").answer == "It is 3."
    assert list(Path().iterdir()) == []
