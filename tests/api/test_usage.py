import math
import random
import threading
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents.middleware import (
    LLMToolEmulator,
    LLMToolSelectorMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from sqlalchemy import func, select

from agent_lib.agents.middleware import Subagent
from agent_lib.records.errors import InvalidInput
from agent_lib.records.reports import Caller
from agent_lib.records.usage import Usage
from agent_lib.runs.closing import end_run
from agent_lib.storage import runs, tallies, usage
from agent_lib.storage.tables import usage as tables
from tests.support.provider import Call, Reply
from tests.support.stacks import add, build, layer
from tests.support.traps import DOWN, PAY, Bench, approval

pytestmark = pytest.mark.both_databases


@pytest.fixture
def bench(hookline, provider):
    return Bench(hookline, provider)


def settled(hookline, *days, **options):
    """The report, which is the same before and after the waiting entries are settled."""
    before = hookline.usage.report(*days, **options)
    with hookline._services.db.write() as connection:
        usage.settle(connection)
    assert hookline.usage.report(*days, **options) == before
    return before


def using(hookline, kind, name):
    with hookline._services.db.read() as connection:
        return set(connection.scalars(usage.runs_using(kind, name)))


def amend(hookline, run, **columns):
    with hookline._services.db.write() as connection:
        runs.change(connection, run.run_id, **columns)
        usage.count_run(connection, run.run_id)


def test_errors_and_fallbacks_count_for_whoever_had_them(bench, hookline, provider):
    bench.load(layer("Outer"), bench.fallback(), name="clerk")
    plain = bench.ask()
    provider.reply(DOWN, model="primary")
    fell_back = bench.ask()
    provider.reply(PAY)
    bench.declined = True
    failed = bench.ask()

    report = settled(hookline)
    counts = {
        (subject, name): (each.count, each.errors, each.fallbacks)
        for subject, rows in report.by.items()
        for name, each in rows.items()
    }
    assert counts == {
        ("agent", "clerk"): (3, 1, 1),
        ("model", "primary"): (3, 1, 1),
        ("model", "backup"): (1, 0, 0),
        ("tool", "pay"): (1, 1, 0),
        ("middleware", "Outer"): (15, 0, 0),
        ("middleware", "ModelFallbackMiddleware"): (3, 0, 1),
    }
    assert report.total.usage == Usage(30, 15, 0, 0, unpriced=3)
    assert using(hookline, "model", "backup") == {fell_back.run_id}
    assert using(hookline, "tool", "pay") == {failed.run_id}
    assert using(hookline, "middleware", "Outer") == {r.run_id for r in (plain, fell_back, failed)}
    assert using(hookline, "tool", "backup") == set()


def test_every_model_call_counts_once_under_whoever_made_it(hookline, provider):
    def model(name, tokens, *replies):
        for reply in replies:
            words = {"text": reply} if isinstance(reply, str) else {"tool_calls": [reply]}
            provider.reply(Reply(**words, input_tokens=tokens), model=name)
        return provider.model(name)

    judge = model("judge", 10, *["Fine"] * 3)

    @wrap_model_call
    def judged(request, handler):
        judge.invoke("Judge")
        return handler(request)

    helper = build(model("helper", 100_000, "Helped"), [layer("Inner")], name="helper")
    calls = Call("add", {"a": 1, "b": 2}), Call("ask_helper", {"task": "Help"})
    stack = [
        SummarizationMiddleware(
            model("brief", 100, "Summary"), trigger=("messages", 5), keep=("messages", 2)
        ),
        layer("Outer"),
        judged,
        LLMToolSelectorMiddleware(model=model("picker", 1000, *['{"tools": ["add"]}'] * 3)),
        LLMToolEmulator(tools=[add], model=model("actor", 10_000, "3")),
        Subagent(helper, "Helps."),
    ]
    agent = hookline.load(build(model("main", 1, *calls, "Done"), stack, name="clerk"))
    run = hookline.ask(agent, "Hello")

    report = settled(hookline)
    assert {caller: each.usage.input_tokens for caller, each in report.callers.items()} == {
        Caller("agent", "clerk"): 3,
        Caller("middleware", "judged"): 30,
        Caller("middleware", "SummarizationMiddleware"): 100,
        Caller("middleware", "LLMToolSelectorMiddleware"): 3000,
        Caller("middleware", "LLMToolEmulator"): 10_000,
        Caller("tool", "ask_helper", "helper"): 100_000,
    }
    assert report.total.usage.input_tokens == run.usage.input_tokens == 113_133
    assert report.by["tool"]["ask_helper"].usage.input_tokens == 100_000
    assert report.by["middleware"]["Inner"].usage.input_tokens is None


def test_a_paused_run_counts_once_before_and_after_it_resumes(bench, hookline, provider):
    provider.reply(PAY)
    bench.load(approval())
    bench.ask()
    assert settled(hookline).total.usage.input_tokens == 10
    bench.approve()
    report = settled(hookline)
    assert (report.total.count, report.total.usage.input_tokens) == (1, 20)
    assert report.by["middleware"]["HumanInTheLoopMiddleware"].count == 3
    assert using(hookline, "tool", "pay") == using(hookline, "model", "primary") != set()


def test_a_run_that_fails_and_is_continued_counts_once(bench, hookline, provider):
    provider.reply(PAY, DOWN)
    bench.load()
    run = bench.ask()
    assert settled(hookline).total.errors == 1
    hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    report = settled(hookline)
    assert (report.total.count, report.total.errors, report.total.usage.input_tokens) == (1, 0, 20)
    assert (report.by["model"]["primary"].count, report.by["tool"]["pay"].count) == (3, 1)


def test_a_run_that_is_stopped_and_continued_counts_once(bench, hookline, provider):
    gate = threading.Event()
    provider.reply(PAY, Reply("Never seen", gate=gate))
    run = hookline.runs.start(bench.load(), "Hello")
    assert provider.holding.wait(60)
    hookline.runs.stop(run.run_id)
    gate.set()
    assert settled(hookline).total.count == 1
    ended = hookline.runs.wait(hookline.runs.resume(run.run_id).run_id)
    total = settled(hookline).total
    assert (total.count, total.usage) == (1, ended.usage)
    assert total.usage.input_tokens == 20


def test_a_crashed_run_counts_for_what_it_had_stored(bench, hookline, provider, monkeypatch):
    provider.reply(PAY, PAY)
    bench.load(approval())
    bench.ask()
    with monkeypatch.context() as patch:
        # A process that dies has stored its spans at each tool, but has counted none of them.
        patch.setattr(usage, "add_spans", lambda *_: None)
        run = bench.approve()
    with hookline._services.db.write() as connection:
        end_run(connection, run.run_id, "failed", "Died.", "crashed")
    report = settled(hookline)
    assert (report.total.count, report.total.errors, report.total.usage.input_tokens) == (1, 1, 20)
    assert report.by["model"]["primary"].usage == report.total.usage
    assert using(hookline, "tool", "pay") == {run.run_id}


def test_totals_always_equal_the_sum_of_the_runs_that_remain(
    bench, hookline, provider, monkeypatch
):
    monkeypatch.setattr(usage, "BATCH", 5)
    chance = random.Random(3)
    provider.respond(lambda _: Reply("Hi", input_tokens=chance.randint(1, 999)))
    bench.load(layer("Outer"))
    threads = {}
    for _ in range(30):
        thread = chance.choice("abcd")
        if thread in threads and chance.random() < 0.3:
            hookline.threads.delete(thread)
            del threads[thread]
        else:
            threads.setdefault(thread, []).append(bench.ask(thread_id=thread))
        left = [run for each in threads.values() for run in each]
        report = hookline.usage.report()
        assert (report.total.count, report.total.usage) == (
            len(left),
            Usage.total(run.usage for run in left),
        )
        assert using(hookline, "model", "primary") == {run.run_id for run in left}
    for thread in threads:
        hookline.threads.delete(thread)
    assert (hookline.usage.agents(), settled(hookline).by["model"]) == ([], {})
    with hookline._services.db.read() as connection:
        for table in (tables.usage_entries, tables.usage_casts, tables.usage_totals):
            assert connection.scalar(select(func.count()).select_from(table)) == 0


def test_days_agents_and_comparisons_are_kept_apart(hookline):
    moments = ["2030-01-31 23:59", "2030-02-01 00:00", "2030-02-20 12:00", "2030-08-01 09:30"]
    for moment in moments:
        run = hookline.ask("assistant", "Hello")
        amend(hookline, run, started_at=datetime.fromisoformat(moment).timestamp())
    amend(hookline, hookline.ask("guarded", "Hello"), origin="comparison")

    def periods(*days):
        report = settled(hookline, *map(date.fromisoformat, days))
        return report.grain, [(f"{p.start:%m-%d %H}", p.runs.count) for p in report.periods]

    assert periods() == ("month", [("01-01 00", 1), ("02-01 00", 2), ("08-01 00", 1)])
    assert periods("2030-02-02") == ("day", [("02-20 00", 1), ("08-01 00", 1)])
    assert periods("2030-01-01", "2030-02-01") == ("hour", [("01-31 23", 1), ("02-01 00", 1)])
    assert periods("2031-01-01") == ("day", [])
    assert settled(hookline, agent="guarded").total.count == 0
    compared = settled(hookline, comparisons=True)
    assert list(compared.by["agent"]) == hookline.usage.agents(comparisons=True) == ["guarded"]
    assert compared.total.scripted == compared.total.model_calls == 1
    with pytest.raises(InvalidInput, match="is after the last"):
        periods("2030-02-02", "2030-02-01")


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=200))
def test_percentiles_are_within_five_percent(times):
    tally = {}
    for seconds in times:
        tallies.add_time(tally, seconds, succeeded=True)
    found = tallies.figures(tally)
    for percent, value in ((50, found.p50), (95, found.p95), (99, found.p99)):
        exact = sorted(times)[math.ceil(len(times) * percent / 100) - 1]
        assert value == pytest.approx(exact, rel=0.05, abs=6e-6)
