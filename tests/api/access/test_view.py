import inspect
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

from agent_lib.api.access import rules
from agent_lib.api.traces import RunFilter
from agent_lib.records.approval_history import ApprovalFilter
from agent_lib.records.approvals import Decision
from agent_lib.records.comparisons import Contender, Plan
from agent_lib.records.errors import Forbidden, NotFound
from agent_lib.records.people import Person
from tests.support.gated import Gated

pytestmark = pytest.mark.both_databases

PEOPLE = Person("ann"), Person("bob"), Person("pat", "approver"), Person("root", "admin")
CONTENDERS = Contender(("demo",)), Contender(("demo", "demo-backup"))


@dataclass
class Team:
    ann: object
    bob: object
    pat: object
    root: object
    gated: Gated
    agent: object


@pytest.fixture
def team(hookline, provider, tmp_path):
    gated = Gated(tmp_path, provider)
    return Team(*map(hookline.for_person, PEOPLE), gated, hookline.load(gated.target))


def say(view, agent, text, **options):
    return view.runs.wait(view.runs.start(agent, text, **options).run_id)


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_every_method_has_a_rule_or_is_closed(hookline):
    closed = {"ask", "close", "for_person", "load", "ping", "record", "sign_outs"}
    closed |= {"start_upkeep", "work"}
    assert public(hookline) == {*rules.RULES, *closed, "settings"}
    for name, section in rules.RULES.items():
        assert public(getattr(hookline, name)) == set(section), name
    admin = hookline.for_person(PEOPLE[-1])
    for name in closed:
        with pytest.raises(Forbidden):
            getattr(admin, name)
    hookline.threads.added_later = lambda: "everything"
    with pytest.raises(Forbidden):
        admin.threads.added_later()
    hookline.settings.db = "postgresql://user:password@db/hookline"
    assert "password" not in admin.settings.db


def test_another_members_id_is_answered_like_an_unknown_one(team, hookline):
    paused = say(team.ann, team.agent, "send payroll")
    compared = team.ann.comparisons.run("assistant", Plan(CONTENDERS, prompts=("Hello",)))
    real = {
        "thread_id": paused.thread_id,
        "run_id": paused.run_id,
        "instead_of": paused.run_id,
        "approval_id": paused.approvals[0].id,
        "comparison_id": compared.comparison.id,
    }
    tried = 0
    for section, methods in rules.RULES.items():
        for name in methods.keys() - {"check_message", "send_otlp"}:
            wanted = inspect.signature(getattr(getattr(hookline, section), name)).parameters
            needed = {key: None for key, each in wanted.items() if each.default is each.empty}
            call = getattr(getattr(team.bob, section), name)
            for key in real.keys() & wanted.keys():
                answers = set()
                for given in (real[key], "unknown"):
                    with pytest.raises(NotFound) as refusal:
                        call(**needed | {key: given})
                    answers.add(str(refusal.value).replace(given, "ID"))
                assert len(answers) == 1, (section, name)
                tried += 1
    assert tried > 40
    for start in (team.bob.comparisons.start, team.bob.comparisons.preview):
        with pytest.raises(NotFound, match="There is no run"):
            start(None, Plan(CONTENDERS, source_run_id=paused.run_id))
    assert team.ann.runs.get(paused.run_id) == paused
    assert team.gated.ran == []


def test_lists_hold_only_a_members_own(team, hookline):
    decided = say(team.ann, team.agent, "send payroll")
    team.pat.approvals.approve(decided.approvals[0].id)
    pending = say(team.ann, team.agent, "wipe payroll")
    team.ann.comparisons.run("assistant", Plan(CONTENDERS, prompts=("payroll",)))
    say(team.ann, "assistant", "Remember that payroll is due")

    def lists(view):
        return [
            view.threads.recent(),
            view.threads.recent(search="payroll", limit=1),
            view.traces.find(),
            *(view.traces.find(RunFilter(text=text)) for text in ("payroll", pending.run_id)),
            view.traces.find(RunFilter(thread=pending.thread_id)),
            view.traces.find(RunFilter(tool="send")),
            *map(view.traces.names, ("agent", "model", "tool", "middleware")),
            view.approvals.pending(),
            view.approvals.count(ApprovalFilter("payroll")),
            *view.approvals.pending_names(),
            view.approvals.get_many([pending.approvals[0].id]),
            view.approvals.history(),
            view.approvals.history_csv().splitlines()[1:],
            view.comparisons.recent(),
            view.usage.agents(),
            view.usage.report().total.count,
            view.usage.report(comparisons=True).total.count,
        ]

    assert all(lists(team.ann))
    assert lists(team.ann) == lists(team.root) == lists(hookline)
    assert not any(lists(team.bob))
    hookline.ask(team.agent, "From a script")
    mine = say(team.bob, team.agent, "Hello")
    assert team.bob.traces.find() == [mine]
    counts = [view.usage.report().total.count for view in (team.ann, team.bob, team.root)]
    assert counts == [3, 1, 5]
    team.ann.threads.delete(decided.thread_id)
    hookline.usage._forget_deleted()
    counts = [view.usage.report().total.count for view in (team.ann, team.bob, team.root)]
    assert counts == [2, 1, 4]
    assert [each.verdict.by for each in team.ann.approvals.history()] == ["pat"]


def test_a_member_withdraws_but_cannot_decide(team):
    run = say(team.ann, team.agent, "send a")
    [approval] = run.approvals
    with pytest.raises(Forbidden, match="Only approvers and admins can decide"):
        team.ann.approvals.approve(approval.id)
    with pytest.raises(Forbidden):
        team.ann.approvals.decide_each([approval.id], Decision("approve"))
    assert team.ann.runs.close(run.run_id, by="pat").status == "stopped"
    assert team.ann.approvals.get(approval.id).verdict.by == "ann"
    assert not team.ann.runs.can_resume(run.run_id)
    assert team.gated.ran == []


def test_an_approver_sees_only_what_led_to_a_pending_approval(team):
    first = say(team.ann, team.agent, "Hello")
    run = say(team.ann, team.agent, "send a", thread_id=first.thread_id)
    pat = team.pat
    assert pat.approvals.pending() == run.approvals
    assert [turn.run.prompt for turn in pat.threads.turns_to(run.run_id)] == ["Hello", "send a"]
    assert (pat.threads.recent(), pat.traces.find()) == ([], [])
    ended = pat.approvals.decide_and_wait(run.approvals[0].id, Decision("approve"), by="root")
    assert (ended.status, ended.answer, ended.prompt) == ("completed", None, "")
    assert pat.runs.get(run.run_id) == ended
    assert team.ann.runs.get(run.run_id).answer == "Done: sent to a"
    assert [each.verdict.by for each in pat.approvals.history()] == ["pat"]
    for call, given in [
        (pat.threads.turns_to, run.run_id),
        (pat.threads.get, run.thread_id),
        (pat.traces.get, run.run_id),
        (pat.runs.get, first.run_id),
        (pat.runs.resume, run.run_id),
    ]:
        with pytest.raises(NotFound):
            call(given)


def test_only_admins_edit_agents_and_nobody_reads_the_servers_files(team):
    for view in (team.ann, team.pat):
        for call, *args in [
            (view.agents.save, "mine", {}),
            (view.agents.preview, "mine", {}),
            (view.agents.delete, "assistant"),
            (view.threads.prune, timedelta(0)),
            (view.exports.run_ids,),
        ]:
            with pytest.raises(Forbidden, match="Only admins"):
                call(*args)
    team.root.agents.save("mine", {})
    assert "mine" in team.ann.agents.names()
    with pytest.raises(Forbidden):
        team.root.threads.attach(team.gated.file)
    with pytest.raises(NotFound):
        team.ann.runs.start(team.gated.target, "Hello")


def test_no_context_leads_to_anothers_memories_or_files(team, hookline):
    def result(view, text):
        run = say(view, "assistant", text)
        if run.approvals:
            team.pat.approvals.approve(run.approvals[0].id)
        return next(m.text for m in view.threads.messages(run.thread_id) if m.role == "tool")

    context = {"user_id": "local"}
    say(team.ann, "assistant", 'remember {"fact": "tea"}')
    assert result(team.ann, "recall {}") == "- tea"
    assert "tea" not in result(team.bob, "recall {}")
    result(team.ann, 'write_file {"path": "plan.txt", "content": "x"}')
    assert result(team.ann, "list_files {}") == "plan.txt"
    assert not Path(".hookline/workspace/plan.txt").exists()
    for text in ("recall {}", "list_files {}"):
        run = say(team.bob, "assistant", text, context=context)
        assert run.status == "completed"
        assert "tea" not in run.answer and "plan.txt" not in run.answer
    hookline.settings.read_only_tools = ("recall",)
    plan = Plan(CONTENDERS, prompts=("recall {}",))
    say(team.pat, "assistant", 'remember {"fact": "tea"}')
    for view, knows in ((team.pat, True), (team.root, False), (team.ann, False)):
        report = view.comparisons.run("assistant", plan)
        assert ["tea" in each.run.answer for each in report.results] == [knows, knows]
    assert "not executed" in report.results[0].run.answer  # A member could skip a gate otherwise.
    team.pat.memories.clear(())
    assert team.bob.memories.clear(()) == 0
    assert team.ann.memories.namespaces() == {("memories", "local"): 1}
    assert team.root.memories.namespaces() == {("people", "ann", "memories", "local"): 1}
    [memory] = team.ann.memories.list()
    team.ann.memories.delete(memory.namespace, memory.key)
    assert team.root.memories.list() == []
