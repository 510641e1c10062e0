"""Expiry. One Hookline asks, and another with a limit that has long passed finds the approval."""

import threading

import pytest

from agent_lib import Hookline
from agent_lib.records.errors import AlreadyDecided
from tests.support.gated import MODES, Gated
from tests.support.provider import Reply


@pytest.fixture
def expiring(hookline, db, monkeypatch):
    def opened(seconds="0.000001"):
        monkeypatch.setenv("HOOKLINE_APPROVALS__EXPIRE_AFTER", seconds)
        return Hookline(db=db)

    return opened


@pytest.mark.parametrize("mode", MODES)
def test_a_late_approval_is_refused_and_the_model_told(
    hookline, expiring, tmp_path, provider, mode
):
    gated = Gated(tmp_path, provider, mode)
    run = hookline.ask(hookline.load(gated.target), "send a; send b")
    with expiring() as later:
        later.load(gated.target)
        with pytest.raises(AlreadyDecided, match="has expired"):
            later.approvals.approve(run.approvals[0].id)
    assert hookline.runs.get(run.run_id).status == "completed"
    assert "Nobody decided within" in provider.requests[-1].text
    verdicts = [each.verdict for each in hookline.approvals.history()]
    assert [(v.decision, v.by, v.outcome) for v in verdicts] == [
        ("reject", "expiry", "not_run")
    ] * 2
    assert gated.ran == []


def test_an_approval_in_time_is_left_alone(hookline, expiring, tmp_path, provider):
    gated = Gated(tmp_path, provider)
    [approval] = hookline.ask(hookline.load(gated.target), "send a").approvals
    with expiring("3600") as later:
        later.load(gated.target)
        later.approvals.expire_overdue()
        later.approvals.approve(approval.id)
    assert gated.ran == ["send a"]


APPROVE_ONLY = """
gate = HumanInTheLoopMiddleware({"send": {"allowed_decisions": ["approve"]}})
graph = create_agent(model, tools, middleware=[gate])
"""
BREAKPOINT = "graph = create_agent(model, tools, interrupt_before=['tools'])"


@pytest.mark.parametrize(
    ("text", "ending", "loaded", "decision"),
    [
        ("send a", APPROVE_ONLY, True, "close"),
        ("send a", None, False, "close"),
        ("consult a", None, True, "reject"),
        ("note a", BREAKPOINT, True, "reject"),
    ],
    ids=["reject not allowed", "agent not at hand", "question", "breakpoint"],
)
def test_expiry_ends_a_run_that_cannot_be_told_no(
    hookline, expiring, tmp_path, provider, text, ending, loaded, decision
):
    gated = Gated(tmp_path, provider, ending=ending)
    run = hookline.ask(hookline.load(gated.target), text)
    with expiring() as later:
        if loaded:
            later.load(gated.target)
        later.approvals.expire_overdue()
    [approval] = hookline.approvals.history()
    assert (approval.verdict.decision, approval.verdict.by) == (decision, "expiry")
    assert hookline.runs.get(run.run_id).status == "stopped"
    assert hookline.ask(None, "hello", thread_id=run.thread_id).status == "completed"
    assert gated.ran == []


@pytest.mark.both_databases
def test_upkeep_expires_what_nobody_looks_at(hookline, db, expiring, tmp_path, provider):
    gated = Gated(tmp_path, provider)
    run = hookline.ask(hookline.load(gated.target), "send a")
    provider.reply(Reply("Understood.", gate=(released := threading.Event())))
    with expiring() as later:
        later.load(gated.target)
        later.start_upkeep()
        assert provider.holding.wait(60)
        released.set()
        assert later.runs.wait(run.run_id).answer == "Understood."
    assert gated.ran == []
