import asyncio
from typing import Annotated, NotRequired

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain import agents
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelFallbackMiddleware,
    before_model,
)
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from agent_lib import Hookline, instrument
from agent_lib.records.spans import HOOKS
from agent_lib.storage import runs, traces
from agent_lib.tracing import state
from tests.support.provider import Reply
from tests.support.stacks import Adder, add, build, essence, layer, spans_of

ONE_TOOL_CALL = [
    "before_agent",
    "before_model",
    "wrap_model_call",
    "after_model",
    "wrap_tool_call",
    "before_model",
    "wrap_model_call",
    "after_model",
    "after_agent",
]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_one_middleware_records_nine_firings_in_order(hookline, asynchronous):
    agent = hookline.load(build(middleware=[layer("One", asynchronous=asynchronous)]))
    run = hookline.ask(agent, "Add")
    hooks = spans_of(hookline, run, "hook")
    assert run.answer == "It is 3."
    assert [span.hook for span in hooks] == ONE_TOOL_CALL
    assert {(span.name, span.status, span.changes) for span in hooks} == {("One", "ok", ())}


def test_three_middleware_go_in_forwards_come_out_backwards_and_nest(hookline):
    run = hookline.ask(hookline.load(build(middleware=[layer(n) for n in "ABC"])), "Add")
    spans = spans_of(hookline, run)
    assert [(span.hook, span.name) for span in spans if span.hook] == [
        (hook, name)
        for hook in ONE_TOOL_CALL
        for name in ("CBA" if hook.startswith("after") else "ABC")
    ]
    by_id = {span.id: span for span in spans}
    for call in (span for span in spans if span.kind != "hook"):
        outer = []
        while call := by_id.get(call.parent_id):
            outer.append(call.name)
        assert outer == ["C", "B", "A"]
    assert [span.start for span in spans] == sorted(span.start for span in spans)


def test_each_attempt_has_its_error_or_its_tokens(hookline, provider):
    provider.reply(Reply(status=429), model="first")
    provider.reply(Reply("Hello", input_tokens=12, output_tokens=3))
    fallback = ModelFallbackMiddleware(provider.model("second"))
    run = hookline.ask(hookline.load(build(provider.model("first"), [fallback])), "Hi")
    hook, failed, answered = spans_of(hookline, run)
    assert (failed.name, failed.status, failed.model.status_code) == ("first", "error", 429)
    assert "RateLimit" in failed.error
    assert (answered.model.usage.input_tokens, answered.model.usage.output_tokens) == (12, 3)
    assert [c.summary for c in hook.changes] == ["switched to second after a 429 from first"]
    assert (run.model, [badge.kind for badge in run.badges]) == ("second", ["fallback"])
    assert [m.text for m in hookline.traces.request(run.run_id, answered).messages] == ["Hi"]


def test_a_hook_still_gets_the_config_that_it_asks_for(hookline):
    class WantsConfig(AgentMiddleware):
        def before_agent(self, state, config: RunnableConfig):
            return {"messages": [HumanMessage(config["configurable"]["thread_id"])]}

    agent = hookline.load(build(middleware=[WantsConfig()], tools=()))
    assert hookline.ask(agent, "Hi", thread_id="seven").answer == "It is seven."


def test_a_fault_in_the_recorder_does_not_fail_the_run(hookline, monkeypatch):
    monkeypatch.setattr(state.StateWatch, "edits", lambda *_: 1 / 0)
    run = hookline.ask(hookline.load(build(middleware=[layer("One")])), "Add")
    assert run.answer == "It is 3."
    assert len(spans_of(hookline, run, "hook")) == 9


def test_a_graph_built_before_instrument_is_labelled_partial(hookline):
    instrument()
    graph = agents.create_agent.__wrapped__(Adder(), [add], middleware=[layer("One")])
    run = hookline.ask(hookline.load(graph), "Add")
    assert run.partial
    assert [span.kind for span in spans_of(hookline, run)] == ["model", "tool", "model"]


class Notes(AgentState):
    notes: NotRequired[Annotated[list[str], lambda old, new: old + new]]


def acting(name, act, log, asynchronous):
    """A middleware that changes something, and notes its firing."""

    def note(self, state, runtime):
        return {"notes": [name]}

    def edit(self, state, runtime):
        state["messages"][-1].content += "!"

    def finish(self, state, runtime):
        if len(state["messages"]) > 6:
            return {"jump_to": "end", "messages": [AIMessage("Enough.")]}
        return None

    requests = {
        "prompt": lambda request: [request.override(system_prompt=name)],
        "trim": lambda request: [request.override(messages=request.messages[-3:])],
        "twice": lambda request: [request, request],
        "double": lambda request: [
            request.override(tool_call={**request.tool_call, "args": {"a": 2, "b": 4}})
        ],
    }
    nodes = {
        "note": ("after_model", note),
        "edit": ("before_model", edit),
        "finish": ("before_model", finish),
    }
    hook = nodes[act][0] if act in nodes else f"wrap_{'tool' if act == 'double' else 'model'}_call"

    def sync(self, subject, runtime):
        log.append((name, hook))
        return nodes[act][1](self, subject, runtime)

    async def asynchronous_node(self, subject, runtime):
        return sync(self, subject, runtime)

    def wrap(self, request, handler):
        log.append((name, hook))
        return [handler(each) for each in requests[act](request)][-1]

    async def awrap(self, request, handler):
        log.append((name, hook))
        return [await handler(each) for each in requests[act](request)][-1]

    method = [[wrap, awrap], [sync, asynchronous_node]][act in nodes][asynchronous]
    if act == "finish":
        method.__can_jump_to__ = ["end"]
    members = {f"a{hook}" if asynchronous else hook: method, "state_schema": Notes}
    return type(name, (AgentMiddleware,), members)()


ACTS = ["note", "edit", "finish", "prompt", "trim", "twice", "double", "fallback"]
STACKS = st.lists(st.sampled_from(ACTS) | st.sets(st.sampled_from(HOOKS), min_size=1), max_size=6)


def agent_for(stack, asynchronous, create):
    log, backup = [], Adder(model_name="backup")
    middleware = []
    for at, spec in enumerate(stack):
        if isinstance(spec, set):
            middleware.append(layer(f"M{at}", sorted(spec), log, asynchronous))
        elif spec != "fallback":
            middleware.append(acting(f"M{at}", spec, log, asynchronous))
        elif stack.index(spec) == at:
            middleware.append(ModelFallbackMiddleware(backup))
    model = Adder(fails="fallback" in stack)
    graph = create(model, [add], middleware=middleware, checkpointer=InMemorySaver())
    return graph, log, (model.requests, backup.requests)


@settings(max_examples=40)
@given(STACKS, st.booleans())
def test_a_recorded_agent_does_what_the_unrecorded_one_does(stack, asynchronous):
    instrument()
    plain, made, sent = agent_for(stack, asynchronous, agents.create_agent.__wrapped__)
    graph, log, requests = agent_for(stack, asynchronous, agents.create_agent)
    config, recorded = {"configurable": {"thread_id": "t"}}, []
    with Hookline(db="memory") as hookline:
        agent = hookline.load(graph)
        for text in ("One", "Two"):
            given = {"messages": [HumanMessage(text)]}
            if asynchronous:
                final = asyncio.run(plain.ainvoke(given, config))
            else:
                final = plain.invoke(given, config)
            run = hookline.ask(agent, text, thread_id="t")
            assert run.status == "completed", run.error
            recorded += spans_of(hookline, run, "hook")
        with hookline._services.db.read() as connection:
            kept = traces.channels_of(connection, runs.row_of(connection, run.run_id))
    assert [(s.name, s.hook) for s in recorded if s.name[1].isdigit()] == log == made
    assert requests == sent
    assert [m.text for m in kept["messages"]] == [essence(m)[1] for m in final["messages"]]
    assert kept.get("notes", []) == final.get("notes", [])
    idle = {f"M{at}" for at, spec in enumerate(stack) if isinstance(spec, set)}
    assert not any(span.changes for span in recorded if span.name in idle)


def test_outside_a_recorded_run_nothing_is_recorded(hookline):
    @before_model
    def shout(state, runtime):
        state["messages"][-1].content = state["messages"][-1].content.upper()

    result = build(middleware=[shout], tools=()).invoke({"messages": ["hi"]})
    assert result["messages"][-1].content == "It is HI."
    assert hookline.threads.recent() == []
