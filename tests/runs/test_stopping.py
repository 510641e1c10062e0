"""After a stop or a failure nothing is lost, no tool repeats, and the next message works."""

import asyncio
import threading
from typing import NotRequired

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import (
    AgentState,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolCallLimitMiddleware,
    after_model,
    before_agent,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from agent_lib import Hookline, instrument
from agent_lib.records.errors import Disconnected, InvalidInput, ThreadBusy
from agent_lib.records.events import Said, Token
from agent_lib.runs import executor
from tests.support.provider import Call, Reply
from tests.support.stacks import add, build, layer, said, spans_of

pytestmark = pytest.mark.both_databases
both_modes = pytest.mark.parametrize("asynchronous", [False, True])


def mode(asynchronous):
    return [layer("Mode", ["wrap_model_call"], asynchronous=asynchronous)]


@pytest.fixture
def slow(monkeypatch):
    """A tool that runs until it is released."""
    monkeypatch.setattr(executor, "STOP_GRACE_SECONDS", 0.2)

    class Slow:
        started, release, runs = threading.Event(), threading.Event(), 0

        @staticmethod
        @tool
        def wait() -> str:
            """Wait."""
            Slow.runs += 1
            Slow.started.set()
            Slow.release.wait(60)
            return "waited"

    yield Slow
    Slow.release.set()


def until(hookline, run, wanted):
    assert any(map(wanted, hookline.runs.follow(run.run_id)))


def history(provider):
    return [(message["role"], message["content"]) for message in provider.requests[-1].messages]


@both_modes
def test_stop_during_a_stream_keeps_the_partial_text(hookline, provider, asynchronous):
    provider.reply(Reply("Once upon a time", gate=threading.Event(), gate_after=2))
    stack = [*mode(asynchronous), ModelFallbackMiddleware(provider.model("backup"))]
    agent = hookline.load(build(provider.model(), stack))
    run = hookline.runs.start(agent, "A story")
    until(hookline, run, lambda event: isinstance(event, Token) and "upon" in event.text)
    with pytest.raises(ThreadBusy):
        hookline.ask(agent, "Hello?", thread_id=run.thread_id)
    run = hookline.runs.stop(run.run_id)
    assert (run.status, run.answer, run.error) == ("stopped", "Once upon ", None)
    assert {span.status for span in spans_of(hookline, run)} == {"stopped"}
    hookline.ask(agent, "Go on", thread_id=run.thread_id)
    assert history(provider) == [
        ("user", "A story"),
        ("assistant", "Once upon "),
        ("user", "Go on"),
    ]
    assert [request.model for request in provider.requests] == ["mock", "mock"]


@both_modes
def test_stop_during_a_tool_keeps_finished_results(hookline, provider, slow, asynchronous):
    provider.reply(Reply(tool_calls=[Call("add", {"a": 1, "b": 2}), Call("wait")]))
    agent = hookline.load(build(provider.model(), mode(asynchronous), [add, slow.wait]))
    run = hookline.runs.start(agent, "Both")
    until(hookline, run, lambda event: isinstance(event, Said) and event.message.text == "3")
    slow.started.wait()
    assert hookline.runs.stop(run.run_id).status == "stopped"
    slow.release.set()
    done, unknown = hookline.threads.messages(run.thread_id)[2:]
    assert (done.text, unknown.stand_in) == ("3", "unknown")
    after = hookline.ask(agent, "And?", thread_id=run.thread_id)
    assert history(provider)[2:] == [("tool", "3"), ("tool", unknown.text), ("user", "And?")]
    assert spans_of(hookline, after, "guard")[0].name == "Open tool calls"
    assert said(hookline, after)[-2:] == [("user", "And?"), ("assistant", "And?")]
    assert slow.runs == 1


def test_a_tool_that_ends_soon_after_stop_keeps_its_result(hookline, provider, slow, monkeypatch):
    monkeypatch.setattr(executor, "STOP_GRACE_SECONDS", 60)
    provider.reply(Call("wait"))
    run = hookline.runs.start(hookline.load(build(provider.model(), tools=[slow.wait])), "Wait")
    slow.started.wait()
    hookline._services.executor.stop(run.run_id)
    slow.release.set()
    assert hookline.runs.wait(run.run_id).status == "stopped"
    assert said(hookline, run)[-1] == ("tool", "waited")
    assert len(provider.requests) == 1
    assert hookline.runs.wait(hookline.runs.resume(run.run_id).run_id).answer == "waited"
    assert slow.runs == 1


@both_modes
def test_stop_cancels_an_async_tool(hookline, provider, slow, asynchronous):
    cancelled = threading.Event()

    @tool
    async def nap() -> str:
        """Nap."""
        slow.started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()
        return "rested"

    provider.reply(Call("nap"))
    agent = hookline.load(build(provider.model(), mode(asynchronous), [nap]))
    run = hookline.runs.start(agent, "Nap")
    slow.started.wait()
    assert hookline.runs.stop(run.run_id).status == "stopped"
    assert cancelled.wait(30)
    assert hookline.threads.messages(run.thread_id)[-1].stand_in == "unknown"


def test_another_process_can_follow_and_stop_a_run(hookline, db, provider):
    provider.reply(Reply("Once upon a time", gate=threading.Event(), gate_after=2))
    run = hookline.runs.start(hookline.load(build(provider.model())), "A story")
    with Hookline(db=db) as other:
        until(other, run, lambda event: isinstance(event, Token) and "upon" in event.text)
        assert other.runs.stop(run.run_id).answer == "Once upon "


def test_continuing_does_not_run_a_tool_whose_outcome_is_unknown(hookline, provider, slow):
    provider.reply(Call("wait"))
    run = hookline.runs.start(hookline.load(build(provider.model(), tools=[slow.wait])), "Wait")
    slow.started.wait()
    hookline.runs.stop(run.run_id)
    run = hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    assert run.answer.startswith("Outcome unknown")
    assert [role for role, _ in said(hookline, run)] == ["user", "assistant", "tool", "assistant"]
    assert slow.runs == 1
    with pytest.raises(InvalidInput, match="it is completed"):
        hookline.runs.resume(run.run_id)


def test_a_run_that_was_stored_but_never_launched_can_be_continued(hookline, monkeypatch):
    def dropped(*arguments):
        raise Disconnected("The answer to the commit was lost.")

    monkeypatch.setattr(executor, "ORPHAN_SECONDS", 0.2)
    agent = hookline.load(build())
    with monkeypatch.context() as patch, pytest.raises(Disconnected):
        patch.setattr(executor.Executor, "_launch", dropped)
        hookline.ask(agent, "Add", thread_id="t")
    run = hookline.runs.wait(hookline.threads.get("t").head_run_id)
    assert (run.status, run.failure) == ("failed", "storage")
    assert hookline.runs.wait(hookline.runs.resume(run.run_id).run_id).answer == "It is 3."


class Counting(AgentState):
    turns: NotRequired[int]


def test_custom_state_survives_a_stop(hookline, provider, slow):
    @before_agent(state_schema=Counting)
    def count(state, runtime):
        return {"turns": state.get("turns", 0) + 1}

    @tool
    def turns(runtime: ToolRuntime) -> int:
        """Count the turns."""
        return runtime.state["turns"]

    provider.reply(Call("wait"), Call("turns"))
    agent = hookline.load(build(provider.model(), [count], [slow.wait, turns]))
    run = hookline.runs.start(agent, "Wait")
    slow.started.wait()
    hookline.runs.stop(run.run_id)
    assert hookline.ask(agent, "Count", thread_id=run.thread_id).answer == "2"


@pytest.mark.parametrize("then", ["continue", "ask"])
def test_a_deep_agents_files_and_its_subagents_progress_survive(db, provider, slow, then):
    instrument()
    graph = create_deep_agent(provider.model(), [slow.wait])
    provider.reply(
        Call("write_file", {"file_path": "/plan.md", "content": "The plan"}),
        Call("task", {"description": "Work", "subagent_type": "general-purpose"}),
        Call("write_file", {"file_path": "/sub.md", "content": "Sub notes"}),
        Call("wait"),
    )
    with Hookline(db=db) as first:
        run = first.runs.start(first.load(graph), "Plan")
        slow.started.wait()
        first.runs.stop(run.run_id)
    with Hookline(db=db) as second:
        agent = second.load(graph)
        if then == "continue":
            provider.reply("Sub done.", "All done.")
            assert second.runs.wait(second.runs.resume(run.run_id).run_id).answer == "All done."
        provider.reply(Call("ls", {"path": "/"}))
        files = second.ask(agent, "List", thread_id=run.thread_id).answer
    assert "/plan.md" in files
    if then == "continue":
        assert "/sub.md" in files
    else:
        assert "write_file (finished), wait (outcome unknown)" in str(history(provider))
    assert slow.runs == 1


@tool
def explode() -> str:
    """Fail."""
    raise KeyError("fuse")


def by_hand(model, tools):
    graph = StateGraph(MessagesState)
    graph.add_node("chat", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "chat").add_edge("tools", "chat")
    return graph.add_conditional_edges("chat", tools_condition).compile()


@pytest.mark.parametrize("make", [by_hand, lambda model, tools: build(model, tools=tools)])
def test_the_next_message_works_after_a_tool_exception(hookline, provider, make):
    provider.reply(Reply(tool_calls=[Call("add", {"a": 1, "b": 2}), Call("explode")]))
    added = threading.Event()

    @tool("add")
    def adding(a: int, b: int) -> int:
        """Add."""
        added.set()
        return a + b

    @tool("explode")
    def exploding() -> str:
        """Fail."""
        added.wait()
        raise KeyError("fuse")

    agent = hookline.load(make(provider.model(), [adding, exploding]))
    run = hookline.ask(agent, "Both")
    assert (run.status, run.error, run.answer) == ("failed", "KeyError: 'fuse'", None)
    assert hookline.ask(agent, "And?", thread_id=run.thread_id).status == "completed"
    results = sorted(text for role, text in history(provider) if role == "tool")
    assert results == ["3", "This tool failed with KeyError: 'fuse'"]


@pytest.mark.parametrize(
    ("reply", "failure", "words"),
    [
        (Reply(status=401), "auth", "API key"),
        (Reply(status=404), "unknown_model", "does not know this model"),
        (Reply(status=429), "rate_limit", "rate limit"),
        (Reply(status=500), "provider", "answered with an error"),
        (Reply(status=400, error="context_length_exceeded"), "context_length", "too long"),
        (Reply("Half of it", drop_after=2), "unreachable", "connection"),
    ],
)
def test_a_provider_failure_is_explained(hookline, provider, reply, failure, words):
    provider.reply(reply)
    agent = hookline.load(build(provider.model()))
    run = hookline.ask(agent, "Hi")
    assert (run.status, run.failure) == ("failed", failure)
    assert words in run.error
    assert hookline.ask(agent, "Again", thread_id=run.thread_id).answer == "Again"
    assert history(provider)[0] == ("user", "Hi")


def test_the_model_hears_of_a_tool_that_ran_in_a_subgraph_which_then_failed(hookline, provider):
    graph = StateGraph(MessagesState).add_node("inner", build(provider.model()))
    agent = hookline.load(graph.add_edge(START, "inner").compile())
    provider.reply(Call("add", {"a": 1, "b": 2}), Reply(status=500))
    assert hookline.ask(agent, "Add", thread_id="t").status == "failed"
    hookline.ask(agent, "Go on", thread_id="t")
    assert "add (finished)" in history(provider)[1][1]


@after_model(can_jump_to=["end"])
def veto(state, runtime):
    if state["messages"][-1].tool_calls:
        return {"jump_to": "end", "messages": [AIMessage("Not allowed.")]}
    return None


@pytest.mark.parametrize(
    "middleware", [veto, ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")]
)
def test_calls_that_middleware_left_unanswered_reach_no_provider(hookline, provider, middleware):
    provider.reply(Reply(tool_calls=[Call("add", {"a": 1, "b": 2}), Call("explode")]))
    agent = hookline.load(build(provider.model(), [middleware], [add, explode]))
    for text in ("Both", "Two", "Three"):
        run = hookline.ask(agent, text, thread_id="t")
    assert (run.answer, provider.refusals) == ("Three", [])
    assert [role for role, _ in history(provider)].count("tool") == 2


@both_modes
def test_a_runaway_loop_ends_at_the_limit_whatever_retries(provider, monkeypatch, asynchronous):
    monkeypatch.setenv("HOOKLINE_LIMITS__MODEL_CALLS", "3")
    provider.respond(lambda request: Call("add", {"a": 1, "b": 1}))
    stack = [*mode(asynchronous), ModelRetryMiddleware(initial_delay=0)]
    with Hookline(db="memory") as hookline:
        run = hookline.ask(hookline.load(build(provider.model(), stack)), "Loop")
        assert (run.failure, len(provider.requests)) == ("limit", 3)
        assert "limits.model_calls" in run.error
        assert spans_of(hookline, run, "guard")[0].name == "Model call limit"
