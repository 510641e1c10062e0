import pytest
from langchain.agents import create_agent

from agent_lib.agents.demo import ScriptedModel
from agent_lib.agents.loop import submit
from agent_lib.agents.middleware import ToolAudit
from agent_lib.agents.tools import ProfileState, calculator, update_profile


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_parallel_calls_are_all_logged_and_keep_their_own_updates(mode):
    tools = [calculator, update_profile]
    agent = create_agent(
        ScriptedModel(), tools, middleware=[ToolAudit()], state_schema=ProfileState
    )
    given = {"messages": "Do 1 + 1 and 1 / 0. My name is Ada. My city is Oslo."}
    state = agent.invoke(given) if mode == "sync" else submit(agent.ainvoke(given)).result()

    assert state["audit_log"] == [
        'calculator {"expression": "1 + 1"}: ok',
        'calculator {"expression": "1 / 0"}: failed',
        'update_profile {"field": "name", "value": "Ada"}: ok',
        'update_profile {"field": "city", "value": "Oslo"}: ok',
    ]
    assert state["profile"] == {"name": "Ada", "city": "Oslo"}
