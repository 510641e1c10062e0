import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, before_model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agent_lib import Hookline
from agent_lib.records.errors import InvalidInput
from tests.support.stacks import Adder, build, layer, said, spans_of, stored_bytes
from tests.support.team import eventually

GIVEN = {"messages": [("user", "Add")]}


async def drain(events):
    return [event async for event in events]


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: graph.invoke(GIVEN),
        lambda graph: list(graph.stream(GIVEN, stream_mode="messages")),
        lambda graph: asyncio.run(graph.ainvoke(GIVEN)),
        lambda graph: asyncio.run(drain(graph.astream_events(GIVEN))),
        lambda graph: graph.batch([GIVEN]),
    ],
)
def test_every_way_of_calling_a_graph_is_recorded(hookline, call):
    graph = build(middleware=[layer("One", ["before_model", "after_agent"])])
    with hookline.record() as run_ids:
        call(graph)
    call(graph)
    [run] = map(hookline.runs.get, run_ids)
    assert (run.status, run.origin, run.answer) == ("completed", "recorded", "It is 3.")
    kinds = [span.kind for span in spans_of(hookline, run)]
    assert kinds == ["hook", "model", "tool", "hook", "model", "hook"]
    assert [role for role, _ in said(hookline, run)] == ["user", "assistant", "tool", "assistant"]
    assert len(hookline.threads.recent()) == 1


def test_recording_does_not_make_a_model_stream(hookline, provider):
    graph = build(provider.model())
    graph.invoke(GIVEN)
    with hookline.record() as run_ids:
        graph.invoke(GIVEN)
    assert provider.requests[0].body == provider.requests[1].body
    assert hookline.runs.get(run_ids[0]).usage.input_tokens == 10


def test_a_pause_and_its_resume_are_one_run_that_the_script_decides(hookline):
    graph = build(
        middleware=[HumanInTheLoopMiddleware({"add": True})], checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "mine"}}
    with hookline.record() as run_ids:
        graph.invoke(GIVEN, config)
        assert hookline.runs.get(run_ids[0]).status == "paused"
        assert hookline.approvals.pending() == ()
        graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    [run] = map(hookline.runs.get, run_ids)
    assert (run.thread_id, run.answer, len(said(hookline, run))) == ("mine", "It is 3.", 4)
    with pytest.raises(InvalidInput, match="not started in Hookline's chat"):
        hookline.ask(hookline.load(graph), "Hi", thread_id="mine")


def test_an_error_reaches_the_script_and_the_trace(hookline):
    with hookline.record() as run_ids, pytest.raises(ConnectionError):
        build(Adder(fails=True)).invoke(GIVEN)
    assert hookline.runs.get(run_ids[0]).error == "ConnectionError: down"


def test_threads_and_interleaved_streams_do_not_mix(hookline):
    graph = build(middleware=[layer("One")])
    with hookline.record() as run_ids, ThreadPoolExecutor(3) as pool:
        list(pool.map(graph.invoke, [GIVEN] * 3))
        list(zip(graph.stream(GIVEN), graph.stream(GIVEN), strict=True))
    assert [len(hookline.traces.get(each).spans) for each in run_ids] == [12] * 5


def test_a_slow_run_shows_in_another_process_while_it_goes_on(hookline, db):
    @before_model
    def wait_to_be_seen(state, runtime):
        [thread] = eventually(dashboard.threads.recent)
        seen.append(dashboard.runs.get(thread.head_run_id).status)

    seen = []
    with Hookline(db=db) as dashboard, hookline.record() as run_ids:
        build(middleware=[wait_to_be_seen]).invoke(GIVEN)
        assert eventually(lambda: dashboard.runs.get(run_ids[0]).answer) == "It is 3."
        assert len(dashboard.traces.get(run_ids[0]).spans) == 5
    assert seen == ["running", "running"]


def test_pii_is_withheld_from_a_recording_too(hookline):
    with hookline.record():
        build(middleware=[PIIMiddleware("email")]).invoke({"messages": "To kim.lau@example.org"})
    assert b"kim.lau" not in stored_bytes()
    assert b"[REDACTED_EMAIL]" in stored_bytes()
