from dataclasses import dataclass
from typing import NotRequired, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from pydantic import BaseModel
from streamlit.testing.v1 import AppTest

from agent_lib.agents.demo import ScriptedModel


def setup(agent):
    import streamlit as st

    from agent_lib.ui.agents.thread_setup import thread_setup

    st.session_state["result"] = thread_setup(agent, None, "setup")


def drawn(agent):
    app = AppTest.from_function(setup, args=(agent,), default_timeout=60).run()
    assert not app.exception
    return app


class Client:
    pass


@dataclass
class Plain:
    user: str


@dataclass
class WithAnObject:
    user: str
    client: Client | None = None


class Model(BaseModel):
    user: str


class Typed(TypedDict):
    user: str


class State(AgentState):
    visits: NotRequired[int]


@pytest.mark.parametrize("schema", [Plain, WithAnObject, Model, Typed])
def test_a_users_own_schemas_become_forms(hookline, schema):
    app = drawn(
        hookline.load(create_agent(ScriptedModel(), context_schema=schema, state_schema=State))
    )
    assert app.session_state["result"] == (None, None)

    app.text_input[0].set_value("ada")
    app.number_input[0].set_value(3).run()

    assert app.session_state["result"] == ({"user": "ada"}, {"visits": 3})


def test_an_untouched_form_gives_the_agents_own_context(hookline):
    agent = hookline.load("assistant")

    assert drawn(agent).session_state["result"] == (agent.context, None)
