"""Each way in which a graph can pause, decided through Hookline."""

import json

import pytest

from agent_lib import Hookline
from agent_lib.records.errors import (
    AgentChanged,
    AlreadyDecided,
    InvalidInput,
    NotFound,
    ThreadPaused,
)
from tests.support.gated import MODES, Gated
from tests.support.provider import Call, Reply

each_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
def mode():
    return "batched"


@pytest.fixture
def start(hookline, provider, tmp_path, mode):
    def started(text, ending=None):
        gated = Gated(tmp_path, provider, mode, ending)
        return gated, hookline.ask(hookline.load(gated.target), text, thread_id="t")

    yield started
    assert provider.refusals == []


def stack(middleware, options=""):
    return f"graph = create_agent(model, tools, middleware=[{middleware}], {options})"


def verdict(hookline, approval):
    return hookline.approvals.get(approval.id).verdict


@each_mode
def test_the_four_decisions_in_one_batch(hookline, start, provider):
    gated, run = start("send a; send b; send c; send d")
    a, b, c, d = run.approvals
    assert [each.args["to"] for each in run.approvals] == list("abcd")
    assert a.allowed_decisions == ("approve", "edit", "reject", "respond")
    assert set(a.schema["properties"]) == {"to", "copies"}

    hookline.approvals.respond(d.id, "I sent it by hand.")
    hookline.approvals.approve(a.id)
    assert hookline.approvals.reject(c.id, "Too rude.").approvals == (b,)
    assert gated.ran == []
    done = hookline.approvals.edit(b.id, {"to": "z", "copies": 2})

    assert (done.run_id, done.status) == (run.run_id, "completed")
    assert sorted(gated.ran) == ["send a", "send z"]
    told = {m.get("tool_call_id"): m["content"] for m in provider.requests[-1].messages}
    assert "Too rude." in told[c.call_id]
    assert "I sent it by hand." in told[d.call_id]
    verdicts = [verdict(hookline, each) for each in run.approvals]
    assert [(each.outcome, each.executed_args) for each in verdicts] == [
        ("ran", {"to": "a"}),
        ("ran", {"to": "z", "copies": 2}),
        ("not_run", None),
        ("not_run", None),
    ]
    edited = [m.ran_with for m in hookline.threads.messages("t") if m.ran_with]
    assert edited == [{"to": "z", "copies": 2}]


@each_mode
def test_an_ungated_call_beside_a_gated_one_runs_once(hookline, start, mode):
    gated, run = start("note a; send b")
    assert gated.ran == (["note a"] if mode == "per_call" else [])
    assert hookline.approvals.approve(run.approvals[0].id).status == "completed"
    assert sorted(gated.ran) == ["note a", "send b"]


@each_mode
def test_a_bad_decision_names_its_fault_and_leaves_the_approval_pending(hookline, start):
    gated, run = start("send a; wipe b")
    send, wipe = run.approvals
    approvals = hookline.approvals
    attempts = [
        (approvals.edit, send, {"to": "a", "copies": "many"}, "copies"),
        (approvals.edit, send, {"copies": 2}, "'to' is a required"),
        (approvals.edit, send, {"name": "wipe", "args": {"to": "b"}}, "no argument 'name'"),
        (approvals.edit, send, {"to": "a", "copies": float("nan")}, "not JSON"),
        (approvals.edit, send, ["a"], "JSON object"),
        (approvals.edit, send, {"to": "a" * 1_000_001}, "limits.message_characters"),
        (approvals.respond, send, " ", "needs a message"),
        (approvals.reject, send, {"why": 1}, "must be text"),
        (approvals.edit, wipe, {"to": "c"}, "allows: approve, reject"),
        (approvals.respond, wipe, "Done.", "allows: approve, reject"),
    ]
    for decide, approval, given, fault in attempts:
        with pytest.raises(InvalidInput, match=fault):
            decide(approval.id, given)
    assert approvals.pending() == run.approvals

    approvals.reject(wipe.id)
    assert approvals.approve(send.id).status == "completed"
    assert gated.ran == ["send a"]


@each_mode
def test_a_stale_click_does_not_approve_the_next_call(hookline, start, provider):
    # Some providers give every call the same id.
    provider.reply(*[Call("send", {"to": "a"}, id="call_0")] * 2)
    gated, run = start("begin")
    [first] = run.approvals
    [second] = hookline.approvals.approve(first.id).approvals
    with pytest.raises(AlreadyDecided, match="approve, by "):
        hookline.approvals.approve(first.id)
    assert (gated.ran, hookline.approvals.pending()) == (["send a"], (second,))

    assert hookline.approvals.approve(second.id).status == "completed"
    assert gated.ran == ["send a", "send a"]


@each_mode
@pytest.mark.parametrize("second", ["approve", "edit", "reject"])
def test_calls_that_share_an_id_in_one_batch_are_decided_apart(hookline, start, provider, second):
    provider.reply(Reply(tool_calls=[Call("send", {"to": to}, id="call_0") for to in "ab"]))
    gated, run = start("begin")
    a, b = run.approvals
    hookline.approvals.approve(a.id)
    done = getattr(hookline.approvals, second)(b.id, *[{"to": "z"}] * (second == "edit"))

    others = {"approve": ["send b"], "edit": ["send z"], "reject": []}[second]
    assert (done.status, sorted(gated.ran)) == ("completed", ["send a", *others])
    assert verdict(hookline, a).executed_args == {"to": "a"}


@each_mode
def test_the_history_tells_twin_calls_apart(hookline, start):
    gated, run = start("send a; send a")
    hookline.approvals.reject(run.approvals[0].id)
    hookline.approvals.approve(run.approvals[1].id)
    assert gated.ran == ["send a"]
    assert [verdict(hookline, each).outcome for each in run.approvals] == ["not_run", "ran"]


@each_mode
def test_a_new_message_while_paused_needs_a_decision_first(hookline, start):
    gated, run = start("send a; send b")
    hookline.approvals.approve(run.approvals[0].id)
    with pytest.raises(ThreadPaused, match=run.approvals[1].id):
        hookline.ask(None, "hello", thread_id="t")
    assert hookline.ask(None, "hello", thread_id="t", reject_pending=True).answer == "Done: hello"
    with pytest.raises(AlreadyDecided):
        hookline.approvals.approve(run.approvals[1].id)
    assert gated.ran == []
    assert [verdict(hookline, each).outcome for each in run.approvals] == ["not_run", "not_run"]


@each_mode
@pytest.mark.parametrize("order", ["gate, {retry}", "{retry}, gate"])
def test_retry_middleware_runs_a_tool_no_more_often_than_the_warning_says(hookline, start, order):
    retry = "ToolRetryMiddleware(initial_delay=0)"
    gated, run = start("send broken", stack(order.format(retry=retry)))
    assert "up to 3 times" in run.approvals[0].warning
    while run.approvals:
        run = hookline.approvals.approve(run.approvals[0].id)
    assert (run.status, gated.ran) == ("completed", ["send broken"] * 3)
    assert {each.verdict.outcome for each in hookline.approvals.history()} == {"failed"}


def test_no_warning_when_retry_middleware_covers_other_tools(start):
    _, run = start("send a", stack("gate, ToolRetryMiddleware(tools=['note'])"))
    assert run.approvals[0].warning is None


@each_mode
def test_continuing_after_a_tool_exception_does_not_repeat_the_tool(hookline, start):
    gated, run = start("send broken")
    assert hookline.approvals.approve(run.approvals[0].id).status == "failed"
    if hookline.runs.can_resume(run.run_id):
        hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    assert hookline.ask(None, "hello", thread_id="t").status == "completed"
    assert gated.ran == ["send broken"]
    assert verdict(hookline, run.approvals[0]).outcome == "failed"


@each_mode
def test_a_call_that_a_limit_blocks_gets_one_result(hookline, start):
    gated, run = start("send a; send b", stack("gate, ToolCallLimitMiddleware(thread_limit=1)"))
    for approval in run.approvals:
        done = hookline.approvals.reject(approval.id)
    assert (done.status, gated.ran) == ("completed", [])


@each_mode
def test_a_deep_agents_subagent_asks_through_the_same_queue(hookline, start, provider):
    ending = """
from deepagents import create_deep_agent

clerk = {"name": "clerk", "description": "Sends.", "system_prompt": "Send.", "tools": [send]}
graph = create_deep_agent(model, subagents=[clerk | {"middleware": [gate]}])
"""
    tasks = [{"subagent_type": "clerk", "description": f"send {to}"} for to in "ab"]
    provider.reply(Reply(tool_calls=[Call("task", task) for task in tasks]))
    gated, run = start("begin", ending)
    a, b = sorted(run.approvals, key=lambda each: each.args["to"])
    with pytest.raises(InvalidInput, match="copies"):
        hookline.approvals.edit(b.id, {"to": "z", "copies": "many"})
    hookline.approvals.edit(b.id, {"to": "z"})
    assert hookline.approvals.approve(a.id).status == "completed"
    assert sorted(gated.ran) == ["send a", "send z"]
    assert [verdict(hookline, each).executed_args for each in (a, b)] == [{"to": "a"}, {"to": "z"}]


def test_each_plain_interrupt_gets_its_own_reply(hookline, start):
    gated, run = start("consult a; consult b")
    a, b = run.approvals
    assert (a.kind, a.tool, a.args) == ("question", None, "What shall I tell a?")
    hookline.approvals.respond(b.id, False)
    assert hookline.approvals.respond(a.id, {"ok": True}).status == "completed"
    assert {args["to"]: args["reply"] for _, args in gated.executions} == {
        "a": {"ok": True},
        "b": False,
    }
    assert verdict(hookline, a).outcome == "continued"


def test_a_reply_reaches_the_code_that_asked_without_redaction(hookline, start):
    gated, run = start("consult a", stack("PIIMiddleware('email', apply_to_tool_results=True)"))
    done = hookline.approvals.respond(run.approvals[0].id, "bo@example.com")
    assert gated.executions[0][1]["reply"] == "bo@example.com"
    assert "bo@example.com" not in done.answer


ASKING = """
from datetime import date
from pydantic import BaseModel


class Visit(BaseModel):
    day: date


@before_model
def ask(state, runtime):
    executed("asked", to=str(interrupt({value}, response_schema={schema})))


graph = create_agent(model, tools, middleware=[ask])
"""


def test_a_reply_must_fit_the_schema_of_its_question(hookline, start):
    gated, run = start("hello", ASKING.format(value="'How many?'", schema="int"))
    with pytest.raises(InvalidInput, match="integer"):
        hookline.approvals.respond(run.approvals[0].id, "several")
    assert hookline.approvals.respond(run.approvals[0].id, "3").status == "completed"
    assert gated.ran == ["asked 3"]


def test_a_reply_must_have_the_format_that_its_question_asks_for(hookline, start):
    _, run = start("hello", ASKING.format(value="'When?'", schema="Visit"))
    with pytest.raises(InvalidInput, match="day"):
        hookline.approvals.respond(run.approvals[0].id, {"day": "soon"})
    done = hookline.approvals.respond(run.approvals[0].id, json.dumps({"day": "2030-01-31"}))
    assert done.status == "completed"


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ({"action_requests": [{"name": "send", "args": {}}], "review_configs": ["any"]}, None),
        ({"action_requests": [{"name": "send", "args": 3}], "review_configs": []}, None),
        ({"type": "tool_approval", "name": "send", "args": {}}, "str"),
    ],
)
def test_an_interrupt_that_only_resembles_an_approval_is_a_question(hookline, start, value, schema):
    gated, run = start("hello", ASKING.format(value=value, schema=schema))
    [approval] = run.approvals
    assert (approval.kind, approval.args) == ("question", value)
    hookline.approvals.respond(approval.id, "yes")
    assert gated.ran == ["asked yes"]


def test_a_reply_is_not_used_again_when_a_failed_run_is_continued(hookline, start):
    ending = """
attempts = []


@before_model
def ask(state, runtime):
    first = interrupt("First?")
    attempts.append(first)
    if len(attempts) == 1:
        raise ConnectionError("The line is down.")
    executed("asked", to=f"{first} {interrupt('Second?')}")


graph = create_agent(model, tools, middleware=[ask])
"""
    gated, run = start("hello", ending)
    assert hookline.approvals.respond(run.approvals[0].id, "yes").status == "failed"
    run = hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    assert (gated.ran, [each.args for each in run.approvals]) == ([], ["Second?"])


def test_turning_down_a_question_ends_the_run(hookline, start):
    gated, run = start("consult a")
    assert hookline.approvals.reject(run.approvals[0].id).status == "stopped"
    assert not hookline.runs.can_resume(run.run_id)
    assert hookline.ask(None, "hello", thread_id="t").status == "completed"
    assert gated.ran == []


@pytest.mark.parametrize("option", ["interrupt_before=['tools']", "interrupt_after=['model']"])
def test_a_breakpoint_holds_each_step_until_it_is_continued(hookline, start, option):
    gated, run = start("note a > note b", stack("", option))
    [first] = run.approvals
    assert (first.kind, first.args["tool_calls"][0]["args"]) == ("breakpoint", {"to": "a"})
    [second] = hookline.approvals.approve(first.id).approvals
    with pytest.raises(AlreadyDecided):
        hookline.approvals.approve(first.id)
    assert hookline.approvals.reject(second.id).status == "stopped"
    assert gated.ran == ["note a"]
    assert hookline.ask(None, "hello", thread_id="t").answer == "Done: hello"


NEST = """
from langgraph.graph import START, MessagesState, StateGraph

graph = StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile()
"""


@pytest.mark.parametrize("nest", ["", NEST], ids=["root", "subgraph"])
def test_stop_and_continue_do_not_carry_a_run_past_a_breakpoint(hookline, provider, tmp_path, nest):
    ending = f"""
import threading

arrived = threading.Event()


@after_model
def linger(state, runtime):
    arrived.set()
    while not runtime.control.drain_requested:
        threading.Event().wait(0.001)


graph = create_agent(model, tools, middleware=[linger], interrupt_before=["tools"])
{nest}
graph.arrived = arrived
"""
    gated = Gated(tmp_path, provider, ending=ending)
    agent = hookline.load(gated.target)
    run = hookline.runs.start(agent, "note a")
    assert agent.graph.arrived.wait(60)
    assert hookline.runs.stop(run.run_id).status == "stopped"

    provider.reply(Reply(status=500))
    if hookline.runs.can_resume(run.run_id):
        hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    assert gated.ran == []


@each_mode
def test_an_approval_resumes_on_the_code_that_raised_it(hookline, start):
    gated, run = start("send a")
    gated.file.write_text(gated.file.read_text().replace('executed("send"', 'executed("other"'))
    assert hookline.load(gated.target).version != run.code_version
    assert hookline.approvals.approve(run.approvals[0].id).status == "completed"
    assert gated.ran == ["send a"]


@each_mode
def test_changed_code_never_runs_an_old_approval_after_a_restart(start, tmp_path):
    gated, run = start("send a")
    gated.file.write_text(gated.file.read_text().replace('executed("send"', 'executed("other"'))
    with Hookline(db=tmp_path / "hookline.db") as restarted:
        with pytest.raises(NotFound, match="not loaded"):
            restarted.approvals.approve(run.approvals[0].id)
        restarted.load(gated.target)
        with pytest.raises(AgentChanged, match="close the run"):
            restarted.approvals.approve(run.approvals[0].id)
        assert restarted.approvals.pending() == run.approvals

        assert restarted.runs.close(run.run_id).status == "stopped"
        assert restarted.ask(None, "hello", thread_id="t").status == "completed"
    assert gated.ran == []


def test_a_breakpoint_in_a_subgraph_shows_and_holds_each_step(hookline, start):
    gated, run = start("note a > note b", stack("", "interrupt_before=['tools']") + NEST)
    for to in "ab":
        [approval] = run.approvals
        assert approval.args["tool_calls"][0]["args"] == {"to": to}
        assert f"note {to}" not in gated.ran
        run = hookline.approvals.approve(approval.id)
    assert (run.status, gated.ran) == ("completed", ["note a", "note b"])


def test_an_async_agent_takes_the_same_decisions(hookline, start):
    ending = """
@wrap_tool_call
async def only_async(request, handler):
    return await handler(request)


graph = create_agent(model, tools, middleware=[gate, only_async])
"""
    gated, run = start("send a; send b > consult c", ending)
    hookline.approvals.reject(run.approvals[0].id)
    [question] = hookline.approvals.edit(run.approvals[1].id, {"to": "z"}).approvals
    assert hookline.approvals.respond(question.id, "yes").status == "completed"
    assert gated.ran == ["send z", "consult c"]


def test_a_breakpoint_after_the_last_step_ends_the_run(hookline, start):
    _, run = start("hello", stack("", "interrupt_after=['model']"))
    while run.approvals:
        run = hookline.approvals.approve(run.approvals[0].id)
    assert (run.status, run.answer) == ("completed", "Done: hello")
