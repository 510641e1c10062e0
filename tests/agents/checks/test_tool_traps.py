"""Each test lets a trap bite, and then asks the stack and the trace about it."""

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    LLMToolEmulator,
    ModelCallLimitMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    after_model,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, interrupt

from agent_lib import Hookline
from tests.support.provider import Call, Reply
from tests.support.traps import PAY, approval

HITL = "HumanInTheLoopMiddleware"


@pytest.mark.parametrize(
    ("name", "advice"),
    [("Pay", "Did you mean 'pay'?"), ("pays", "Did you mean 'pay'?"), ("wire", "add, pay")],
)
def test_a_misspelt_name_lets_the_tool_run_unapproved(bench, provider, name, advice):
    provider.reply(PAY)
    bench.load(approval(name=name))
    assert (bench.ask().status, bench.paid) == ("completed", [5])
    assert bench.in_stack == [("approval-names-no-tool", HITL, "error")]
    (finding,) = bench.hookline.checks.of_run(bench.run.run_id)
    assert repr(name) in finding.message
    assert advice in finding.fix


@pytest.mark.parametrize("kind", ["limit", "retry", "emulator"])
def test_other_settings_that_name_no_tool_do_nothing(bench, provider, kind):
    middleware = {
        "limit": ToolCallLimitMiddleware(tool_name="pays", run_limit=0),
        "retry": ToolRetryMiddleware(tools=["pays"], initial_delay=0),
        "emulator": LLMToolEmulator(tools=["pays"], model=provider.model()),
    }[kind]
    provider.reply(PAY)
    bench.declined = True
    bench.load(middleware)
    assert (bench.ask().status, bench.paid) == ("failed", [5])
    assert bench.in_stack == [("option-names-no-tool", middleware.name, "warning")]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_retry_runs_an_approved_tool_three_times(bench, provider, mode):
    provider.reply(PAY)
    bench.declined = True
    bench.load(approval(mode), ToolRetryMiddleware(initial_delay=0))
    bench.ask()
    bench.approve()
    assert bench.paid == [5, 5, 5]
    expected = [("retry-repeats-approval", "ToolRetryMiddleware", "error")]
    assert bench.in_stack == bench.in_trace == expected


@pytest.mark.parametrize("options", [{"tools": ["add"]}, {"max_retries": 0}])
def test_a_retry_that_spares_the_approved_tool_is_sound(bench, provider, options):
    provider.reply(PAY)
    bench.declined = True
    bench.load(ToolRetryMiddleware(initial_delay=0, **options), approval())
    bench.ask()
    bench.approve()
    assert bench.paid == [5]
    assert bench.in_stack == bench.in_trace == []


@before_model
def undeclared(state, runtime):
    return {"jump_to": "end"}


@before_model(can_jump_to=["end"])
def old_target(state, runtime):
    return {"jump_to": "__end__"}


@before_model(can_jump_to=["end"])
def declared(state, runtime):
    return {"jump_to": "end"}


@pytest.mark.parametrize(("hook", "fix"), [(undeclared, "can_jump_to"), (old_target, '"end"')])
def test_an_ignored_jump_lets_the_model_run(bench, hook, fix):
    bench.load(hook)
    bench.ask()
    assert bench.called == ["primary"]
    assert bench.in_stack == bench.in_trace == [("jump-ignored", hook.name, "error")]
    assert fix in bench.hookline.checks.of_agent(bench.agent)[0].fix


def test_a_declared_jump_is_sound(bench):
    bench.load(declared)
    bench.ask()
    assert bench.called == bench.in_stack == bench.in_trace == []


class Stop(AgentMiddleware):
    def after_model(self, state, runtime):
        return {"jump_to": "end"} if state["messages"][-1].tool_calls else None


@pytest.mark.parametrize("first", [True, False])
def test_an_undeclared_jump_after_the_model_works_only_from_the_first_hook(bench, provider, first):
    provider.reply(PAY)
    other = ModelCallLimitMiddleware(run_limit=5)
    bench.load(*((Stop(), other) if first else (other, Stop())))
    bench.ask()
    assert bench.paid == ([] if first else [5])
    assert (
        bench.in_stack == bench.in_trace == ([] if first else [("jump-ignored", "Stop", "error")])
    )


@after_model(can_jump_to=["tools"])
def hurry(state, runtime):
    return {"jump_to": "tools"} if state["messages"][-1].tool_calls else None


def test_a_jump_to_the_tools_skips_the_approval(bench, provider, db):
    provider.reply(PAY)
    bench.load(approval(), hurry)
    assert (bench.ask().status, bench.paid) == ("completed", [5])
    assert bench.in_stack == bench.in_trace == [("jump-skips-approval", "hurry", "error")]
    with Hookline(db=db) as other:
        (finding,) = other.checks.of_run(bench.run.run_id)
    assert (finding.code, finding.severity) == ("jump-skips-approval", "warning")


@pytest.mark.parametrize("fix", ["per_call", "order"])
def test_a_jump_that_cannot_skip_the_approval_is_sound(bench, provider, fix):
    provider.reply(PAY, Call("add", {"a": 1, "b": 2}))
    bench.load(*((approval("per_call"), hurry) if fix == "per_call" else (hurry, approval())))
    assert (bench.ask().status, bench.paid) == ("paused", [])
    assert bench.approve().status == "completed"
    assert bench.in_stack == bench.in_trace == []


@wrap_tool_call
def careless(request, handler):
    try:
        return handler(request)
    except Exception as error:
        return ToolMessage(type(error).__name__, tool_call_id=request.tool_call["id"])


@wrap_tool_call
def careful(request, handler):
    try:
        return handler(request)
    except GraphBubbleUp:
        raise
    except Exception as error:
        return ToolMessage(type(error).__name__, tool_call_id=request.tool_call["id"])


def test_a_broad_except_swallows_the_approval(bench, provider):
    provider.reply(PAY)
    bench.load(careless, approval("per_call"))
    assert (bench.ask().status, bench.paid) == ("completed", [])
    assert bench.in_stack == bench.in_trace == [("interrupt-swallowed", "careless", "error")]


@pytest.mark.parametrize(("hook", "mode"), [(careful, "per_call"), (careless, "batched")])
def test_an_except_that_no_interrupt_ends_in_is_sound(bench, provider, hook, mode):
    provider.reply(PAY)
    bench.declined = True
    bench.load(hook, approval(mode))
    assert bench.ask().status == "paused"
    assert bench.approve().status == "completed"
    assert bench.in_stack == bench.in_trace == []


def test_an_interrupt_after_the_handler_reviews_a_reply_that_is_thrown_away(bench, provider):
    @wrap_model_call
    def review(request, handler):
        response = handler(request)
        interrupt(response.result[0].text)
        return response

    provider.reply("ONE", "TWO")
    bench.load(review)
    (question,) = bench.ask().approvals
    assert "ONE" in str(question.args)
    assert bench.hookline.approvals.respond(question.id, "yes").answer == "TWO"
    assert bench.in_trace == [("interrupt-after-handler", "review", "error")]


def test_a_run_limit_starts_again_after_each_pause(bench, provider):
    provider.reply(PAY, PAY, PAY)
    bench.load(ModelCallLimitMiddleware(run_limit=2), approval())
    bench.ask()
    bench.approve()
    assert bench.in_trace == []
    bench.approve()
    bench.approve()
    assert len(bench.called) == 4
    assert bench.in_trace == [("limit-reset", "ModelCallLimitMiddleware", "warning")]


def test_a_call_that_is_both_blocked_and_rejected_gets_two_results(bench, provider):
    provider.reply(PAY)
    bench.load(approval(), ToolCallLimitMiddleware(run_limit=0), checkpointer=InMemorySaver())
    in_a_script(bench, "Pay")
    in_a_script(bench, Command(resume={"decisions": [{"type": "reject"}]}))
    assert "answers no tool call" in provider.refusals[0]
    assert bench.in_trace == [("approval-of-blocked-call", "ToolCallLimitMiddleware", "warning")]


def test_a_key_that_the_state_lacks_is_dropped(bench):
    seen = []

    class Count(AgentMiddleware):
        def before_model(self, state, runtime):
            return {"visits": 1}

        def after_model(self, state, runtime):
            seen.append(state.get("visits"))

    bench.load(Count())
    bench.ask()
    assert seen == [None]
    assert bench.in_trace == [("state-key-ignored", "Count", "warning")]


def in_a_script(bench, given):
    """The exception that a turn of the user's own thread ends with, if any."""
    given = {"messages": [("user", given)]} if isinstance(given, str) else given
    config = {"configurable": {"thread_id": "t"}}
    error = None
    with bench.hookline.record() as run_ids:
        try:
            list(bench.agent.graph.stream(given, config, stream_mode="messages"))
        except Exception as raised:
            error = raised
    bench.run = bench.hookline.runs.get(run_ids[0])
    return error


def test_a_blocked_message_blocks_a_scripts_thread_for_good(bench):
    bench.load(PIIMiddleware("email", strategy="block"), checkpointer=InMemorySaver())
    in_a_script(bench, "I am ada@example.com")
    assert bench.in_trace == [("block-poisons-thread", "PIIMiddleware[email]", "warning")]
    assert isinstance(in_a_script(bench, "Hello"), PIIDetectionError)


@pytest.mark.parametrize("culprit", ["pay", "ToolCallLimitMiddleware"])
def test_an_exception_leaves_a_scripts_tool_calls_unanswered(bench, provider, culprit):
    provider.reply(PAY)
    bench.declined = True
    limit = ToolCallLimitMiddleware(run_limit=int(culprit == "pay"), exit_behavior="error")
    bench.load(limit, checkpointer=InMemorySaver())
    in_a_script(bench, "Pay")
    assert bench.in_trace == [("unanswered-calls", culprit, "warning")]
    assert in_a_script(bench, "Hello").status_code == 400


def test_a_script_runs_a_tool_with_cut_off_arguments(bench, provider):
    provider.reply(Reply(tool_calls=[Call("pay", '{"amount": 12')], finish="length"))
    bench.load()
    in_a_script(bench, "Pay 1200")
    assert bench.paid == [12]
    assert bench.in_trace == [("cut-off-arguments", "primary", "error")]
