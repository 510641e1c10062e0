"""Random sequences of ask, decide, stop, continue and restart on one thread."""

import itertools
from collections import Counter
from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agent_lib import Hookline
from agent_lib.records.approvals import Decision
from agent_lib.records.errors import AlreadyDecided, ThreadPaused
from tests.support.gated import MODES, Gated

# On reaching a chosen place, the run waits there until it is stopped. Crashes are in test_crashes.
HOLDING = """
import threading
import time

from langgraph.runtime import get_runtime

place, held = [None], threading.Event()


def reach(here):
    if here == place[0]:
        held.set()
        while not get_runtime().control.drain_requested:
            time.sleep(0.001)


def during(name, to):
    reach("inside")


@wrap_tool_call
def around(request, handler):
    reach("before")
    return handler(request)


@before_model
def ahead(state, runtime):
    reach("before_model")


@after_model
def behind(state, runtime):
    reach("after_model")


graph = create_agent(model, tools, middleware=[gate, around, ahead, behind])
graph.holding = place, held
"""
TOOLS = st.sampled_from(["send", "send", "note", "consult"])
PLANS = st.lists(st.lists(TOOLS, min_size=1, max_size=2), min_size=1, max_size=2)
PLACES = st.sampled_from([None, None, None, "before", "inside", "before_model", "after_model"])
DECISIONS = st.sampled_from(["approve", "approve", "edit", "reject", "respond"])


class OneThread(RuleBasedStateMachine):
    numbers = itertools.count()

    def __init__(self, gated, provider):
        super().__init__()
        self.gated, self.provider = gated, provider
        self.db = gated.folder / f"{next(self.numbers)}.db"
        self.earlier_executions = len(gated.ran)
        self.permitted = set()
        self.decided = {}
        self.sent = []
        self.run = None
        self.open()

    def open(self):
        self.hookline = Hookline(db=self.db)
        self.agent = self.hookline.load(self.gated.target)
        self.run = self.run and self.hookline.runs.get(self.run.run_id)

    def teardown(self):
        self.hookline.close()

    def follow(self, begin, stop_at):
        """Set the run going, and see it to its pause or end unless it reaches `stop_at`."""
        place, held = self.agent.graph.holding
        place[0] = stop_at
        held.clear()
        runs = self.hookline.runs
        run_id = begin().run_id
        while not held.wait(0.005) and runs.get(run_id).status == "running":
            pass
        self.run = runs.stop(run_id) if held.is_set() else runs.wait(run_id)

    @rule(plan=PLANS, stop_at=PLACES, reject_pending=st.booleans())
    def ask(self, plan, stop_at, reject_pending):
        steps = [[f"{tool} {next(self.numbers)}" for tool in step] for step in plan]
        text = " > ".join(map("; ".join, steps))

        def begin():
            return self.hookline.runs.start(
                self.agent, text, thread_id="t", reject_pending=reject_pending
            )

        if self.run and self.run.status == "paused" and not reject_pending:
            with pytest.raises(ThreadPaused):
                begin()
            return
        self.permitted |= {call for step in steps for call in step if call.startswith("note")}
        self.sent.append(text)
        self.follow(begin, stop_at)

    @precondition(lambda self: self.run and self.run.approvals)
    @rule(kinds=st.lists(DECISIONS, min_size=1, max_size=2), stop_at=PLACES)
    def decide(self, kinds, stop_at):
        for approval, kind in zip(self.run.approvals[::-1], kinds, strict=False):
            if approval.kind == "question":
                decision = Decision("respond", message="yes")
                self.permitted.add(f"consult {approval.args.split()[-1].rstrip('?')}")
            elif kind == "edit":
                decision = Decision("edit", args={"to": f"edited {approval.args['to']}"})
                self.permitted.add(f"send {decision.args['to']}")
            elif kind == "approve":
                decision = Decision("approve")
                self.permitted.add(f"send {approval.args['to']}")
            else:
                decision = Decision(kind, message="No.")
            self.decided[approval.id] = decision.type
            self.follow(partial(self.hookline.approvals.decide, approval.id, decision), stop_at)

    @precondition(lambda self: self.decided)
    @rule(data=st.data())
    def click_a_stale_card(self, data):
        approval_id = list(self.decided)[data.draw(st.integers(0, len(self.decided) - 1))]
        with pytest.raises(AlreadyDecided):
            self.hookline.approvals.decide(approval_id, Decision("edit", args={"to": "stale"}))

    @precondition(lambda self: self.run and self.run.status == "paused")
    @rule()
    def stop_while_paused(self):
        self.run = self.hookline.runs.stop(self.run.run_id)

    @precondition(lambda self: self.run and self.hookline.runs.can_resume(self.run.run_id))
    @rule(stop_at=PLACES)
    def continue_(self, stop_at):
        self.follow(partial(self.hookline.runs.resume, self.run.run_id), stop_at)

    @rule()
    def restart(self):
        self.hookline.close()
        self.open()

    @invariant()
    def only_permitted_calls_ran_and_none_twice(self):
        ran = Counter(self.gated.ran[self.earlier_executions :])
        assert set(ran) <= self.permitted
        assert set(ran.values()) <= {1}

    @invariant()
    def the_thread_is_not_stuck(self):
        assert self.provider.refusals == []
        if self.run:
            assert self.run.status != "failed", self.run.error
            assert self.hookline.approvals.pending() == self.run.approvals
            assert (self.run.status == "paused") == bool(self.run.approvals)
            assert self.run.status != "completed" or self.run.answer.startswith("Done")

    @invariant()
    def nothing_acknowledged_is_lost(self):
        if self.run:
            said = self.hookline.threads.messages("t")
            assert [message.text for message in said if message.role == "user"] == self.sent
        history = {each.id: each.verdict.decision for each in self.hookline.approvals.history()}
        assert self.decided.items() <= history.items()

    @invariant()
    def the_history_is_true(self):
        ran = self.gated.ran
        for approval in self.hookline.approvals.history():
            verdict = approval.verdict
            if approval.tool and verdict.outcome in ("ran", "not_run", "waiting"):
                call = f"send {(verdict.args or approval.args)['to']}"
                assert (call in ran) == (verdict.outcome == "ran")


@pytest.mark.parametrize("mode", MODES)
def test_the_guarantees_hold_over_any_sequence(tmp_path, provider, mode):
    gated = Gated(tmp_path, provider, mode, HOLDING)
    run_state_machine_as_test(
        lambda: OneThread(gated, provider),
        settings=settings(max_examples=12, stateful_step_count=14),
    )
