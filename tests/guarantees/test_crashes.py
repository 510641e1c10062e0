"""`kill -9` at each stage of a run, then a restart."""

import itertools
import threading
from collections import Counter
from contextlib import ExitStack

import pytest

from agent_lib import Hookline
from agent_lib.records.errors import AlreadyDecided, ThreadBusy
from tests.guarantees.processes import PATIENCE, Process, asker
from tests.support.gated import MODES, STAGED, Gated
from tests.support.provider import Call, Reply

SUBAGENT = f"""{STAGED}
inner = graph


@tool
def delegate(to: str) -> str:
    "Hand a task to a subagent."
    return inner.invoke({{"messages": [("user", to)]}})["messages"][-1].text


graph = create_agent(model, [delegate])
"""


@pytest.fixture(params=MODES)
def gated(request, tmp_path, provider):
    yield Gated(tmp_path, provider, request.param, STAGED)
    assert provider.refusals == []


def until_held(process):
    reports = [process.receive()]
    while reports[-1][0] not in ("held", "ended"):
        reports.append(process.receive())
    return reports


def crash(gated, text, place):
    with Process(asker, gated.folder / "crash.db", gated.target, text, place) as process:
        assert until_held(process)[-1] == ("held", place)
    return restart(gated)


def restart(gated, name="crash.db"):
    hookline = Hookline(db=gated.folder / name)
    hookline.load(gated.target)
    return hookline


def last_run(hookline):
    return hookline.threads.turns("t")[-1].run


def continued(hookline):
    return hookline.runs.wait(hookline.runs.resume(last_run(hookline).run_id).run_id)


def goes_on(hookline, gated):
    before = gated.ran
    run = hookline.ask(hookline.load(gated.target), "hello", thread_id="t")
    assert (run.status, run.answer, gated.ran) == ("completed", "Done: hello", before)


@pytest.mark.parametrize("what", ["text", "arguments", "answer"])
def test_killed_while_streaming(gated, provider, what):
    never = threading.Event()
    words = Reply("one two three four", gate=never, gate_after=2)
    call = Call("note", {"to": "a"})
    replies = {
        "text": [words],
        "arguments": [Reply(tool_calls=[call], gate=never, gate_after=1)],
        "answer": [Call("send", {"to": "a"}), words],
    }
    provider.reply(*replies[what])
    with Process(asker, gated.folder / "crash.db", gated.target, "begin"):
        assert provider.holding.wait(PATIENCE)
    with restart(gated) as hookline:
        assert last_run(hookline).failure == "crashed"
        texts = [message.text for message in hookline.threads.messages("t")]
        assert texts[0] == "begin"
        assert ("sent to a" in texts) == (what == "answer")
        assert gated.ran == (["send a"] if what == "answer" else [])
        goes_on(hookline, gated)
        assert provider.requests[-1].messages[0]["content"] == "begin"


def test_a_decision_stored_just_before_a_crash_is_carried_out_by_repeating_it(gated):
    with crash(gated, "send a", "before send") as hookline:
        [approval] = hookline.approvals.stranded()
        assert (gated.ran, hookline.approvals.pending()) == ([], ())
        with pytest.raises(AlreadyDecided):
            hookline.approvals.reject(approval.id)

        assert hookline.approvals.approve(approval.id).answer == "Done: sent to a"
        assert hookline.approvals.get(approval.id).verdict.outcome == "ran"
        assert hookline.approvals.stranded() == ()
        with pytest.raises(AlreadyDecided):
            hookline.approvals.approve(approval.id)
        assert gated.ran == ["send a"]


def test_a_stranded_decision_lapses_when_the_thread_goes_on(gated):
    with crash(gated, "send a", "before send") as hookline:
        [approval] = hookline.approvals.stranded()
        goes_on(hookline, gated)
        with pytest.raises(AlreadyDecided):
            hookline.approvals.approve(approval.id)
        assert (gated.ran, hookline.approvals.stranded()) == ([], ())
        assert hookline.approvals.get(approval.id).verdict.outcome == "not_run"


@pytest.mark.parametrize("then", ["continue", "message"])
def test_killed_inside_the_tool(gated, provider, then):
    with crash(gated, "send a", "inside send") as hookline:
        [approval] = hookline.approvals.history()
        assert approval.verdict.outcome == "unknown"
        assert hookline.threads.messages("t")[-1].stand_in == "unknown"
        assert hookline.approvals.pending() == hookline.approvals.stranded() == ()
        with pytest.raises(AlreadyDecided):
            hookline.approvals.approve(approval.id)

        if then == "continue":
            assert continued(hookline).status == "completed"
        goes_on(hookline, gated)
        [result] = [m for m in provider.requests[-1].messages if m["role"] == "tool"]
        assert "Outcome unknown" in result["content"]
        assert hookline.approvals.get(approval.id).verdict.outcome == "unknown"
        assert gated.ran == ["send a"]


@pytest.mark.parametrize("text", ["send a", "note a"])
def test_killed_after_the_tool(gated, text):
    with crash(gated, text, f"after {text.split()[0]}") as hookline:
        assert continued(hookline).status == "completed"
        assert gated.ran == [text]
        goes_on(hookline, gated)


@pytest.mark.parametrize("stage", ["before", "inside", "after"])
@pytest.mark.parametrize("mode", MODES)
def test_killed_around_a_subagents_approved_tool(tmp_path, provider, mode, stage):
    gated = Gated(tmp_path, provider, mode, SUBAGENT)
    with crash(gated, "delegate send a", f"{stage} send") as hookline:
        assert continued(hookline).status == "completed"
        assert gated.ran == ["send a"]
        goes_on(hookline, gated)


def test_an_answer_given_before_a_crash_does_not_answer_the_next_question(tmp_path, provider):
    ending = f"""{STAGED}

@wrap_tool_call
def ask_twice(request, handler):
    interrupt("May it run?")
    result = handler(request)
    result.content += " " + interrupt("May the model see the result?")
    return result


graph = create_agent(model, tools, middleware=[ask_twice])
"""
    gated = Gated(tmp_path, provider, ending=ending)
    with crash(gated, "note a", "inside note") as hookline:
        run = continued(hookline)
        assert [each.args for each in run.approvals] == ["May the model see the result?"]


def test_killed_while_saving_at_every_commit(gated):
    for commit in itertools.count(1):
        name, text = f"{commit}.db", f"note {commit} > send {commit}"
        with Process(asker, gated.folder / name, gated.target, text, commit) as process:
            reports = until_held(process)
        with restart(gated, name) as hookline:
            for kind, acknowledged in reports:
                if kind == "message":
                    assert hookline.threads.messages("t")[0].text == text
                elif kind == "decision":
                    assert hookline.approvals.get(acknowledged).verdict.decision == "approve"
            if hookline.threads.recent():
                run = last_run(hookline)
                if hookline.runs.can_resume(run.run_id):
                    run = continued(hookline)
                while run.approvals:
                    run = hookline.approvals.approve(run.approvals[0].id)
                if run.status == "completed":
                    assert gated.ran[-2:] == text.split(" > ")
            goes_on(hookline, gated)
        assert set(Counter(gated.ran).values()) <= {1}
        if reports[-1][0] == "ended":
            break
    assert commit > 7


@pytest.mark.both_databases
def test_recovery_ends_the_runs_of_dead_processes_and_no_other(hookline, db, tmp_path, provider):
    gated = Gated(tmp_path, provider, "per_call", STAGED)
    hookline.load(gated.target)
    stages = ["before", "inside", "after"]
    with Process(asker, db, gated.target, "send alive", "inside send") as survivor:
        with ExitStack() as stack:
            doomed = [
                stack.enter_context(Process(asker, db, gated.target, f"send {s}", f"{s} send", s))
                for s in stages
            ]
            run_ids = [until_held(process)[0][1] for process in doomed]
            until_held(survivor)
        for run_id in run_ids:
            assert hookline.runs.wait(run_id).failure == "crashed"

        run = last_run(hookline)
        [approval] = hookline.approvals.of_run(run.run_id)
        assert (run.status, approval.verdict.outcome) == ("running", "started")
        with pytest.raises(ThreadBusy):
            hookline.ask(None, "hello", thread_id="t")
        with pytest.raises(AlreadyDecided):
            hookline.approvals.approve(approval.id)
        survivor.send("go on")
        assert hookline.runs.wait(run.run_id).answer == "Done: sent to alive"

    assert run_ids[0] in [each.run_id for each in hookline.approvals.stranded()]
    for run_id in run_ids:
        assert hookline.runs.wait(hookline.runs.resume(run_id).run_id).status == "completed"
    assert sorted(gated.ran) == sorted(f"send {to}" for to in [*stages, "alive"])
    assert provider.refusals == []


@pytest.mark.parametrize("stage", ["before", "inside"])
def test_killed_after_a_breakpoint_was_continued(tmp_path, provider, stage):
    ending = f"""{STAGED}
graph = create_agent(model, tools, middleware=[around], interrupt_before=["tools"])
"""
    gated = Gated(tmp_path, provider, ending=ending)
    with crash(gated, "note a > note b", f"{stage} note") as hookline:
        [held] = continued(hookline).approvals
        assert (gated.ran, held.args["tool_calls"][0]["args"]) == (["note a"], {"to": "b"})
