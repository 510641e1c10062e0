import pytest

from agent_lib.records.errors import LoadError
from tests.support.provider import Call

PARTS = """
from deepagents import create_deep_agent
from langchain_core.runnables import RunnableLambda
@wrap_model_call
def sync_wrap(request, handler): return handler(request)
@wrap_model_call
async def async_wrap(request, handler): return await handler(request)
@before_model
def sync_before(state, runtime): ...
@before_model
async def async_before(state, runtime): ...
@tool
def sync_tool() -> str:
    "Work."
    return "worked"
@tool
async def async_tool() -> str:
    "Work."
    return "worked"
async def async_node(state): return {}
async def async_branch(state): return "__end__"
def agent(*middleware, tools=()): return create_agent(model, tools, middleware=middleware)
def chain(*nodes):
    steps = [(f"n{n}", node) for n, node in enumerate(nodes)]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "n0")
def deep(inner, *middleware):
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "", "middleware": inner}
    return create_deep_agent(model, subagents=[helper], middleware=middleware)
"""
TASK = Call("task", {"description": "worked", "subagent_type": "helper"})


@pytest.mark.parametrize(
    ("graph", "mode", "call"),
    [
        ("agent(sync_wrap, tools=[async_tool])", "sync", Call("async_tool")),
        ("agent(async_wrap, tools=[sync_tool])", "async", Call("sync_tool")),
        ("agent(sync_before, async_before)", "async", None),
        ("chain(agent(sync_wrap))", "sync", None),
        ("chain(agent(async_wrap))", "async", None),
        ("chain(async_node, agent())", "async", None),
        ("chain(RunnableLambda(async_node) | RunnableLambda(dict), agent())", "async", None),
        ("chain(chain(async_node).compile(), agent())", "async", None),
        ("chain(agent()).add_conditional_edges('n0', async_branch)", "async", None),
        ("deep([sync_wrap])", "sync", TASK),
        ("deep([async_wrap])", "async", TASK),
        ("agent(sync_wrap); unrelated = agent(async_wrap)", "sync", None),
    ],
)
def test_an_agent_runs_in_the_mode_that_it_needs(write, hookline, provider, graph, mode, call):
    write("a.py", f"{PARTS}graph = {graph}")
    agent = hookline.load("a.py:graph")
    assert agent.mode == mode
    provider.reply(*filter(None, [call]))
    run = hookline.ask(agent, "go" if call else "worked")
    assert (run.error, run.answer) == (None, "worked")


@pytest.mark.parametrize(
    ("graph", "culprit"),
    [
        ("agent(sync_wrap, async_before)", "async_before.abefore_model"),
        ("chain(async_node, agent(sync_wrap))", "the node 'n0'"),
        ("deep([async_wrap], sync_wrap)", "async_wrap.awrap_model_call"),
    ],
)
def test_a_stack_that_cannot_run_is_refused_naming_both(write, registry, graph, culprit):
    write("a.py", f"{PARTS}graph = {graph}")
    with pytest.raises(LoadError, match=f"{culprit} is async only.*sync_wrap.wrap_model_call"):
        registry.load("a.py:graph")
