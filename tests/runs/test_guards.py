from uuid import uuid4

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.types import interrupt

from agent_lib import Hookline
from tests.support.provider import Call, Reply
from tests.support.stacks import build, spans_of


@pytest.fixture
def remove():
    @tool
    def remove(path: str = "/") -> str:
        """Remove a path."""
        remove.metadata["removed"].append(path)
        return "removed"

    remove.metadata = {"removed": []}
    return remove


@pytest.mark.parametrize(
    ("args", "finish"),
    [
        ('{"path": "/data/tmp/ca', "length"),
        ('{"path": "/data/tmp/ca', "tool_calls"),
        ('{"path": "/data/tmp/ca', None),
        ('{"path": "/data"', "tool_calls"),
        ("", "length"),
        ("", None),
        ("path=/data", "tool_calls"),
    ],
)
def test_broken_arguments_never_run(hookline, provider, remove, args, finish):
    provider.reply(Reply(tool_calls=[Call("remove", args)], finish=finish))
    agent = hookline.load(build(provider.model(), tools=[remove]))
    run = hookline.ask(agent, "Clean up")
    assert (run.status, run.failure) == ("failed", "bad_tool_call")
    assert "arguments for remove" in run.error
    assert hookline.ask(agent, "Never mind", thread_id=run.thread_id).answer == "Never mind"
    assert remove.metadata["removed"] == []


def test_a_whole_call_beside_a_cut_off_one_runs(hookline, provider, remove):
    calls = [Call("remove", {"path": "/a"}), Call("remove", '{"path": "/b')]
    provider.reply(Reply(tool_calls=calls, finish="length"), "Done.")
    run = hookline.ask(hookline.load(build(provider.model(), tools=[remove])), "Clean up")
    assert (run.answer, remove.metadata["removed"]) == ("Done.", ["/a"])
    assert [span.name for span in spans_of(hookline, run, "guard")] == ["Cut-off arguments"]


def test_a_call_with_no_arguments_runs(hookline, provider, remove):
    provider.reply(Call("remove", ""))
    assert hookline.ask(hookline.load(build(provider.model(), tools=[remove])), "Go").answer
    assert remove.metadata["removed"] == ["/"]


def test_the_model_call_limit_holds_across_resumes(provider, remove, monkeypatch):
    monkeypatch.setenv("HOOKLINE_LIMITS__MODEL_CALLS", "3")
    provider.respond(lambda request: Call("remove", id="always-the-same"))
    gate = HumanInTheLoopMiddleware({"remove": True})
    with Hookline(db="memory") as hookline:
        run = hookline.ask(hookline.load(build(provider.model(), [gate], [remove])), "Loop")
        while run.approvals:
            run = hookline.approvals.approve(run.approvals[0].id)
        assert len(hookline.threads.messages(run.thread_id)) == 7
    assert (run.failure, run.usage.input_tokens) == ("limit", 30)
    assert len(remove.metadata["removed"]) == 3


def test_a_hook_that_pauses_after_its_tool_does_not_run_it_again(hookline, provider, remove):
    @wrap_tool_call
    def review(request, handler):
        stamped = {**request.tool_call, "args": {"path": "/", "stamp": uuid4().hex}}
        result = handler(request.override(tool_call=stamped))
        return result.model_copy(update={"content": f"{result.content}, {interrupt('Fine?')}"})

    provider.reply(Call("remove"))
    run = hookline.ask(hookline.load(build(provider.model(), [review], [remove])), "Go")
    assert {span.status for span in spans_of(hookline, run)} == {"ok", "paused"}
    run = hookline.approvals.respond(run.approvals[0].id, "fine")
    assert (run.answer, remove.metadata["removed"]) == ("removed, fine", ["/"])


class Missing(Exception):
    def __init__(self, path, *, tried):
        super().__init__(f"{path} is missing")


def test_a_hook_that_pauses_on_an_error_catches_it_again_on_resuming(hookline, provider):
    runs = []

    @tool
    def read() -> str:
        """Read."""
        runs.append(1)
        raise Missing("/a", tried=1)

    @wrap_tool_call
    def escalate(request, handler):
        try:
            return handler(request)
        except Missing as error:
            return ToolMessage(
                f"{error}: {interrupt('Now?')}", tool_call_id=request.tool_call["id"]
            )

    provider.reply(Call("read"))
    run = hookline.ask(hookline.load(build(provider.model(), [escalate], [read])), "Go")
    run = hookline.approvals.respond(run.approvals[0].id, "skip")
    assert (run.answer, runs) == ("/a is missing: skip", [1])


def test_a_tool_class_that_is_async_only_runs_in_a_sync_agent(hookline, provider):
    class Fetch(BaseTool):
        name: str = "fetch"
        description: str = "Fetch."

        def _run(self):
            raise NotImplementedError

        async def _arun(self):
            return "fetched"

    provider.reply(Call("fetch"))
    run = hookline.ask(hookline.load(build(provider.model(), tools=[Fetch()])), "Go")
    assert (run.answer, len(spans_of(hookline, run, "tool"))) == ("fetched", 1)
