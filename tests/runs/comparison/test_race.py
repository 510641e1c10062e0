import csv
import io
import subprocess
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, dynamic_prompt
from langgraph.graph import START, MessagesState, StateGraph

from agent_lib import Hookline
from agent_lib.records.comparisons import Contender, Fault, Plan, Retry
from agent_lib.records.errors import HooklineError, NotFound
from agent_lib.records.usage import MODEL_PRICE
from agent_lib.runs.comparison import scores
from agent_lib.runs.comparison.alignment import align, first_parting
from agent_lib.runs.comparison.demo import DEMO_PLAN
from tests.support.dashboard import HOOKLINE
from tests.support.provider import Reply

PAIR = Contender(), Contender(("mock",))


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.mark.parametrize(
    ("contender", "expected"),
    [
        (Contender(("a",)), "a own"),
        (Contender(("a", "b")), "a b"),
        (Contender(("a",), without="modelfallbackmiddleware"), "a"),
        (Contender(("a", "b"), Retry(1, 0)), "a a b"),
        (Contender(("a", "b"), Retry(1, 0, on_failure="continue")), "a a"),
        (Contender(("a", "primary"), Retry(1, 0, "chain")), "a primary a primary"),
    ],
)
def test_a_contender_changes_what_it_names_and_keeps_the_rest(
    provider, compare, monkeypatch, contender, expected
):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    fallback = ModelFallbackMiddleware(provider.model("own"))
    graph = create_agent(provider.model("primary"), middleware=[fallback])
    faults = Fault("a", "500"), Fault("primary", "500")
    report = compare(graph, contenders=(contender, Contender()), faults=faults)
    assert " ".join(a.model for a in report.results[0].trial.ladder) == expected


def test_the_previous_version_runs_beside_the_current_one(hookline, compare):
    for prompt in ("Be brief.", "Be kind."):
        hookline.agents.save("mine", {"system_prompt": prompt})
    contenders = Contender(), Contender(previous=True)
    report = compare("mine", "What is your system prompt?", contenders=contenders)
    assert [each.run.answer.split("\n")[-1] for each in report.results] == ["Be kind.", "Be brief."]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (Plan(PAIR[:1], ("Hi",)), "from 2 to 6, not 1"),
        (Plan(PAIR[:1] * 2, ("Hi",)), "Two contenders are the same"),
        (Plan(PAIR), "either a list of prompts or a past turn"),
        (Plan(PAIR, ("Hi", " ")), "Prompt 2: The message is empty"),
        (Plan(PAIR, ("Hi",) * 10_001), "limits.comparison_prompts"),
        (Plan(PAIR, ("Hi",)), "no model named 'mock'. Use one of demo"),
        (Plan(PAIR, source_run_id="gone"), "no run 'gone'"),
        (Plan((Contender(), Contender(without="X")), ("Hi",)), "no middleware called 'X'. It has"),
        (Plan((Contender(), Contender(previous=True)), ("Hi",)), "no previous version"),
    ],
)
def test_a_bad_plan_is_refused_and_leaves_nothing(hookline, plan, message):
    with pytest.raises(HooklineError, match=message):
        hookline.comparisons.start(None, plan)
    assert hookline.comparisons.recent() == []


def test_a_partly_recorded_graph_is_refused(compare):
    builder = StateGraph(MessagesState).add_node("n", lambda state: {}).add_edge(START, "n")
    with pytest.raises(HooklineError, match="only partly recorded"):
        compare(builder.compile())


@pytest.mark.both_databases
def test_runs_stream_within_the_limit_and_can_be_stopped_from_elsewhere(hookline, provider, db):
    held = Reply("Half an answer", gate=threading.Event(), gate_after=1)
    provider.respond(lambda request: "Done" if request.text == "quick" else held)
    agent = hookline.load(create_agent(provider.model()))
    started = hookline.comparisons.start(agent, Plan(PAIR, ("quick", *"abcd"), at_once=3))
    drafts = hookline.comparisons.drafts
    until(lambda: [draft.text for draft in drafts(started.id)] == ["Half "] * 2)
    until(lambda: len(provider.requests) >= 5)

    with Hookline(db=db) as other:
        assert (other.comparisons.get(started.id).status, started.runs) == ("running", 10)
        stopped = other.comparisons.stop(started.id)
        assert (stopped.status, stopped.done, len(provider.requests)) == ("stopped", 5, 5)
        assert [(s.runs, s.answered) for s in other.comparisons.scores(started.id)] == [(1, 1)] * 2
        run_id = other.comparisons.trials(started.id)[0].run_id
        other.comparisons.delete(started.id)
    with pytest.raises(NotFound):
        hookline.runs.get(run_id)


def test_a_comparison_whose_process_died_ends_and_keeps_its_finished_runs(
    hookline, provider, monkeypatch
):
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    provider.respond(lambda request: Reply("Never", gate=threading.Event()), model="stuck")
    arguments = "compare Hi --model mock --model stuck --at-once 1 --db hookline.db"
    with subprocess.Popen([HOOKLINE, *arguments.split()], stderr=subprocess.DEVNULL) as process:
        try:
            assert provider.holding.wait(120)
            assert hookline.comparisons.recent()[0].status == "running"
        finally:
            process.kill()
    [comparison] = hookline.comparisons.recent()
    assert (comparison.status, comparison.done) == ("failed", 1)
    assert "process" in comparison.error


def test_costs_and_what_failures_lost_are_known_or_said_not_to_be(provider, compare):
    def priced(name, dollars):
        return provider.model(name, metadata={MODEL_PRICE: {"input": dollars, "output": 0}})

    fallback = ModelFallbackMiddleware(priced("cheap", 100), priced("dear", 1000))
    graph = create_agent(priced("shaky", 1), middleware=[fallback])
    faults = Fault("shaky", "drop"), Fault("dear", "timeout", first=1, seconds=0.05)
    contenders = Contender(("dear",), Retry(1, 0)), Contender(("cheap",)), Contender()
    report = compare(graph, "=1+1", "b", contenders=contenders, faults=faults)

    dear, cheap, shaky = report.scores
    assert [s.cost_per_answer for s in report.scores] == pytest.approx([0.01, 0.001, 0.001])
    assert (dear.lost_cost, dear.lost_unknown, dear.cost_is_whole) == (0, 0, True)
    assert dear.lost_seconds >= 0.1
    assert (cheap.fallback_rate, shaky.fallback_rate, shaky.answered_by) == (0, 1, {"cheap": 2})
    assert scores.lost(shaky).endswith("cost not reported")
    assert scores.cost_per_answer(shaky) == "at least $0.001"
    assert scores.findings(report.scores)[2].winners == (1,)

    rows = list(csv.DictReader(io.StringIO(report.as_csv().decode("utf-8-sig"))))
    assert (len(rows), rows[2]["prompt"], rows[2]["lost_cost"]) == (6, "'=1+1", "")
    assert rows[2]["ladder"] == "shaky ✕ connection lost (injected) → cheap ✓"


@pytest.mark.both_databases
def test_aligned_hooks_part_where_the_cause_is(hookline, provider, compare):
    @dynamic_prompt
    def polite(request):
        return "Be polite."

    stack = [ModelFallbackMiddleware(provider.model("backup")), polite]
    graph = create_agent(provider.model(), middleware=stack)
    contenders = *PAIR, Contender(without="polite"), Contender(("demo",))
    report = compare(graph, contenders=contenders, faults=(Fault("demo", "429"),))
    base, *others = (hookline.traces.get(result.run.run_id).spans for result in report.results)

    def parting(spans):
        pairs = align(base, spans)
        at = first_parting(pairs)
        return at and tuple(step and step.title for step in (pairs[at].left, pairs[at].right))

    assert list(map(parting, others)) == [
        None,
        ("polite.wrap_model_call", None),
        ("model mock", "model demo (scripted)"),
    ]


@pytest.mark.both_databases
def test_the_demo_shows_a_failure_a_fallback_and_a_retry(hookline):
    report = hookline.comparisons.run(None, DEMO_PLAN)
    alone, chain, retrying, slow = report.scores
    assert report.comparison.scripted
    assert 0 < alone.answered < alone.runs == chain.answered == retrying.answered == slow.answered
    assert retrying.fell_back < chain.fell_back == alone.runs - alone.answered
    assert scores.findings(report.scores)[0].winners == (1, 2, 3)
    assert scores.leader([alone, slow]).startswith("Contender 2 (demo-slow) leads")


@given(st.lists(st.floats(0, 100), min_size=1))
def test_a_percentile_is_the_least_time_that_so_many_runs_kept_to(times):
    spread = scores.spread([None, *times])
    assert spread.n == len(times)
    for value, share in ((spread.p50, 50), (spread.p95, 95)):
        below, within = sum(t < value for t in times), sum(t <= value for t in times)
        assert 100 * below < share * len(times) <= 100 * within


def test_a_share_is_not_rounded_to_all_or_nothing():
    assert [scores.share(n, 1000) for n in (0, 1, 999, 1000)] == ["0%", "1%", "99%", "100%"]


def test_a_real_model_falls_back_to_a_scripted_one_only_by_name(provider, compare):
    Path("hookline.toml").write_text(f'model = "demo"\n[models.real]\nbase_url = "{provider.url}"')
    provider.respond(lambda request: Reply(status=500))
    contenders = Contender(("real",)), Contender(("real", "demo-backup"))
    with Hookline(db="memory") as hookline:
        report = compare("assistant", contenders=contenders, opened=hookline)
        assert [result.run.status for result in report.results] == ["failed", "completed"]
        assert hookline.ask("assistant", "Hi", model="real").status == "failed"
        assert hookline.ask("assistant", "Simulate a rate limit").status == "completed"
