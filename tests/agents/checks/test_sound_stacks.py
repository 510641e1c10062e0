from pathlib import Path

import pytest
from deepagents import FilesystemPermission, create_deep_agent
from langchain.agents import middleware as library

from agent_lib import instrument
from agent_lib.agents.middleware import Subagent
from agent_lib.tracing.traps import TRAPS
from tests.support.provider import Call
from tests.support.stacks import build, layer
from tests.support.traps import DOWN, PAY, approval

ROOT = Path(__file__).parents[3]
TEAM = """
from types import SimpleNamespace
from langchain.agents.middleware import *
from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph
from tests.support.stacks import Adder, build

def trapped(name):
    return build(middleware=[ModelFallbackMiddleware(Adder()), ModelRetryMiddleware()], name=name)

inner, neighbour = trapped("inner"), trapped("neighbour")
app = SimpleNamespace(helper=inner, other=neighbour)

def delegate(task):
    return inner.invoke({"messages": task})

class Desk:
    def __init__(self):
        self.agent = inner

    def ask(self, task: str):
        return self.agent.invoke({"messages": task})

def using(function):
    return build(tools=[tool("ask", description="Asks.")(function)])

by_global = using(lambda task: delegate(task))
by_attribute = using(lambda task: app.helper.invoke({"messages": task}))
by_method = using(Desk().ask)
by_hook = build(middleware=[before_model(lambda state, runtime: delegate("Judge") and None)])
by_node = StateGraph(MessagesState).add_node("n", delegate).set_entry_point("n").compile()
by_nothing = using(lambda task: task)
"""


def test_the_built_in_agents_and_their_suggested_runs_have_no_findings(hookline):
    runs = 0
    for name in hookline.agents.names():
        agent = hookline.load(name)
        assert hookline.checks.of_agent(agent) == []
        for suggestion in agent.suggestions:
            if "network" not in suggestion.label:
                run = hookline.ask(agent, suggestion.prompt)
                assert hookline.checks.of_run(run.run_id) == [], suggestion
                runs += 1
    assert runs > 10


def test_a_long_sound_stack_has_no_findings(bench, provider):
    provider.reply(DOWN, DOWN, DOWN, model="primary")
    provider.reply(PAY, model="backup")
    bench.load(
        library.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True),
        library.SummarizationMiddleware(
            provider.model(), trigger=("messages", 3), keep=("messages", 2)
        ),
        library.ModelCallLimitMiddleware(run_limit=5),
        library.ToolCallLimitMiddleware(tool_name="pay", run_limit=5),
        approval(),
        bench.fallback(),
        library.ModelRetryMiddleware(on_failure="error", initial_delay=0),
        library.ModelRefusalMiddleware(),
        library.ToolRetryMiddleware(tools=["add"]),
        library.ToolErrorMiddleware(lambda error, request: "Failed."),
        library.TodoListMiddleware(),
        library.ContextEditingMiddleware(),
        layer("Quiet"),
    )
    bench.ask("I am ada@example.com")
    assert (bench.approve().status, bench.paid) == ("completed", [5])
    assert bench.hookline.checks.of_run(bench.run.run_id) == []


@pytest.mark.parametrize("built", ["while loading", "before"])
@pytest.mark.parametrize("shape", ["plain", "inherited", "permissions"])
def test_a_deep_agent_has_no_findings(bench, provider, shape, built):
    cashier = {"name": "cashier", "description": "Pays.", "system_prompt": "Pay."}
    options = {
        "plain": {},
        "inherited": {
            "subagents": [cashier | {"tools": bench.tools}],
            "interrupt_on": {"pay": True, "write_file": True},
        },
        "permissions": {"permissions": [FilesystemPermission(["write"], ["/**"], "interrupt")]},
    }[shape]

    def factory():
        return create_deep_agent(provider.model(), **options)

    instrument()
    bench.agent = bench.hookline.load(factory if built == "while loading" else factory())
    delegate = "cashier" if shape == "inherited" else "general-purpose"
    provider.reply(Call("task", {"description": "Pay", "subagent_type": delegate}), PAY)
    if bench.ask().status == "paused":
        bench.approve()
    assert bench.paid == ([5] if shape == "inherited" else [])
    assert bench.in_stack == bench.in_trace == []


def test_a_deep_agents_misspelt_name_is_reported_once(bench, provider):
    bench.agent = bench.hookline.load(
        lambda: create_deep_agent(provider.model(), interrupt_on={"writefile": True})
    )
    (finding,) = bench.hookline.checks.of_agent(bench.agent)
    assert finding.fix == "Did you mean 'write_file'?"


def test_an_approval_does_not_reach_a_subagent_that_a_tool_calls(bench, provider):
    def factory():
        retry = library.ModelRetryMiddleware()
        cashier = build(provider.model(), [bench.fallback(), retry], bench.tools, name="cashier")
        return build(provider.model(), [approval(), Subagent(cashier, "Pays.")], [])

    provider.reply(Call("ask_cashier", {"task": "Pay"}), PAY)
    bench.agent = bench.hookline.load(factory)
    assert (bench.ask().status, bench.paid) == ("completed", [5])
    unguarded, inner = bench.hookline.checks.of_agent(bench.agent)
    assert "another agent's tool" in unguarded.fix
    assert inner.message.startswith("In cashier: ModelRetryMiddleware")


@pytest.mark.parametrize("holder", ["global", "attribute", "method", "hook", "node", "nothing"])
def test_a_subagent_is_checked_and_a_neighbour_in_the_file_is_not(hookline, holder):
    Path("team.py").write_text(TEAM)
    findings = hookline.checks.of_agent(hookline.load(f"team.py:by_{holder}"))
    assert [each.message[:9] for each in findings] == ([] if holder == "nothing" else ["In inner:"])


def test_a_tool_that_middleware_supplies_at_run_time_may_need_approval(bench, provider):
    pay = bench.tools.pop(0)

    class Supply(library.AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[*request.tools, pay]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=request.tool or pay))

    provider.reply(PAY)
    bench.load(Supply(), approval())
    assert bench.ask().status == "paused"
    assert bench.in_stack == bench.in_trace == []


def test_the_manual_lists_every_trap():
    manual = (ROOT / "docs" / "checks.md").read_text()
    assert [code for code in TRAPS if f"`{code}`" not in manual] == []
