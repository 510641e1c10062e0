"""The account of real runs: what it tells, in which order, and whom it blames."""

import time
from itertools import pairwise

from langchain.agents import middleware as m
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from agent_lib.tracing.account import account_of, shapers_of, sources_of
from agent_lib.tracing.clock import Clock, waits_of
from agent_lib.tracing.route import route_of
from agent_lib.tracing.tree import SpanTree
from tests.support.provider import Call, Reply
from tests.support.shop import QUESTION, shop
from tests.support.stacks import Adder, build, layer


def read(hookline, run):
    trace = hookline.traces.get(run.run_id)
    return trace.run, SpanTree(trace.spans)


def ask(hookline, graph, text="Go"):
    return read(hookline, hookline.ask(hookline.load(graph), text))


def lines(steps):
    return [f"{step.actor} {step.text}" for step in steps]


def test_ten_middleware_come_down_to_those_that_did_something(hookline, provider):
    steps = account_of(*ask(hookline, shop(provider), QUESTION))
    told = dict(zip(lines(steps), steps, strict=True))
    assert lines(steps)[:5] == [
        "PIIMiddleware[email] rewrote 1 message",
        "HouseStyle changed the system prompt",
        "gpt-4o-mini failed with a 429",
        "ModelFallbackMiddleware switched to backup after a 429 from gpt-4o-mini",
        "backup asked for quote",
    ]
    assert sorted(lines(steps)[5:]) == [
        "Discounts changed the arguments of quote",
        "gpt-4o-mini answered",
        "quote returned",
        "quote returned",
    ]
    assert told["Discounts changed the arguments of quote"].detail == "quantity: 100 → 10"
    assert steps[0].detail == "email → [REDACTED_EMAIL]"
    assert (steps[1].detail, len(steps[1].span_ids)) == ("+ “Answer in one line.”", 3)


def test_with_idle_hooks_every_span_is_told(hookline, provider):
    run, tree = ask(hookline, shop(provider), QUESTION)
    steps = account_of(run, tree, idle=True)
    assert {number for step in steps for number in step.span_ids} == set(tree.by_id)
    assert lines(steps)[0] == "Session changed nothing in before_agent"


def test_words_lead_to_the_step_that_wrote_them(hookline, provider):
    run, tree = ask(hookline, shop(provider), QUESTION)
    assert lines(sources_of(run, tree, "10  BOLTS")) == ["quote returned", "gpt-4o-mini answered"]
    assert lines(sources_of(run, tree, "one line")) == ["HouseStyle changed the system prompt"]
    assert sources_of(run, tree, "hardware") == sources_of(run, tree, " ") == []


def test_an_attempt_is_shaped_only_by_what_went_into_it(hookline, provider):
    _, tree = ask(hookline, shop(provider), QUESTION)
    shapers = [[s.actor for s in shapers_of(tree, span)] for span in tree.spans if span.model]
    assert shapers == [
        ["PIIMiddleware[email]", "HouseStyle"],
        ["PIIMiddleware[email]", "ModelFallbackMiddleware", "HouseStyle"],
        ["HouseStyle"],
    ]


def test_the_innermost_span_is_blamed_for_an_error(hookline):
    @m.wrap_model_call
    def broken(request, handler):
        handler(request)
        raise KeyError("tier")

    run, tree = ask(hookline, build(middleware=[layer("Outer"), broken, layer("Inner")]))
    assert lines(s for s in account_of(run, tree) if s.kind == "error") == ["broken failed"]
    outer = next(span for span in tree.spans if span.status == "error")
    assert (outer.name, tree.idle(outer), tree.error_source(outer).name) == (
        "Outer",
        True,
        "broken",
    )


def test_a_users_own_error_is_not_taken_for_an_injected_fault(hookline, provider):
    provider.reply(Reply(status=400, error="The prompt was injected."))
    assert lines(account_of(*ask(hookline, build(provider.model())))) == ["mock failed with a 400"]


def test_the_way_out_is_told_after_the_call(hookline):
    @m.wrap_model_call
    def censor(request, handler):
        reply = handler(request).result[0]
        return AIMessage(reply.text.replace("Go", "Stop"), id=reply.id)

    steps = account_of(*ask(hookline, build(middleware=[censor], tools=[])))
    assert lines(steps) == ["adder answered", "censor rewrote 1 message"]
    assert steps[1].detail == "“Go” → “Stop”"


def test_calls_of_hooks_and_subagents_are_told_under_whoever_made_them(hookline):
    helper = build(Adder(model_name="small"), [layer("Inner")], name="helper")

    @m.wrap_model_call
    def classify(request, handler):
        Adder(model_name="judge").invoke("Is it safe?")
        return handler(request)

    @tool
    def add(a: int, b: int) -> str:
        """Delegate."""
        return helper.invoke({"messages": ["Add"]})["messages"][-1].text

    run, tree = ask(hookline, build(middleware=[classify], tools=[add]))
    makers = {(step.actor, step.within) for step in account_of(run, tree) if step.span.model}
    assert makers == {("judge", "classify"), ("adder", None), ("small", "add")}
    assert max(tree.rounds.values()) == 2
    assert not any(tree.idle(span) for span in tree.spans if span.name == "classify")


def test_a_pause_is_told_with_its_decision_and_takes_no_time(hookline, provider):
    paused = hookline.ask(hookline.load(shop(provider)), "A refund, please")
    time.sleep(0.3)
    hookline.approvals.approve(paused.approvals[0].id)
    run, tree = read(hookline, paused)
    asked = hookline.approvals.of_run(run.run_id)
    [pause] = [step for step in account_of(run, tree, asked) if step.kind == "pause"]
    assert (pause.actor, pause.detail) == ("HumanInTheLoopMiddleware", "refund: approved")
    [wait] = waits_of(tree, [asked[0].verdict.at])
    assert (wait.start, wait.for_person) == (pause.span.end, True)
    assert waits_of(tree) == [wait]
    clock = Clock(tree.spans[0].start, [wait])
    assert abs(clock(wait.end) - clock(wait.start)) < 1e-5
    assert max(tree.rounds.values()) == 2
    outline = hookline.traces.outline(run.run_id)
    route = route_of(run, tree, outline)
    assert set(pairwise(route)) <= set(outline.edges)
    assert [route.count(node) for node in ("model", "tools", "__end__")] == [2, 1, 1]


def test_a_jump_takes_the_route_past_the_model(hookline):
    @m.before_model(can_jump_to=["end"])
    def gate(state, runtime):
        return {"jump_to": "end"}

    run, tree = ask(hookline, build(middleware=[gate]))
    assert lines(account_of(run, tree)) == ["gate jumped to end"]
    route = route_of(run, tree, hookline.traces.outline(run.run_id))
    assert route == ["__start__", "gate.before_model", "__end__"]


def test_a_long_run_keeps_the_one_odd_change_in_view(hookline, provider):
    @m.wrap_tool_call
    def odd(request, handler):
        if request.tool_call["args"]["a"] == 13:
            request = request.override(tool_call=request.tool_call | {"args": {"a": 0, "b": 1}})
        return handler(request)

    provider.reply(*(Call("add", {"a": number, "b": 1}) for number in range(15)), "Done")
    steps = account_of(*ask(hookline, build(provider.model(), [odd])))
    assert lines(steps) == ["odd changed the arguments of add", "mock answered"]
