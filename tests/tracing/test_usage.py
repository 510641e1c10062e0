"""The tokens and cost of each attempt, as a real client reports them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.messages.ai import add_usage

from agent_lib import Hookline
from agent_lib.records.usage import MODEL_PRICE, Usage
from agent_lib.tracing.usage import true_total, usage_of
from tests.support.provider import Reply
from tests.support.stacks import build, spans_of
from tests.support.traps import PAY, Bench, approval

COUNTS = {"input_tokens": 1000, "output_tokens": 200, "cached_tokens": 400, "reasoning_tokens": 50}
GPT_4O = (600 * 2.5 + 400 * 1.25 + 200 * 10) / 1e6


def attempts(hookline, run):
    return [span.model.usage for span in spans_of(hookline, run, "model")]


def ask(hookline, model, *middleware):
    return hookline.ask(hookline.load(build(model, middleware)), "Hello")


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("style", ["final", "cumulative"])
def test_an_attempt_has_its_true_tokens_and_list_price(hookline, provider, style, streams):
    provider.reply(Reply("One two three four five", usage=style, **COUNTS))
    run = ask(hookline, provider.model("gpt-4o", disable_streaming=not streams))
    assert attempts(hookline, run) == [run.usage] == [Usage(**COUNTS, cost=pytest.approx(GPT_4O))]


def test_repeated_usage_is_not_added_up_in_a_recorded_script(hookline, provider):
    provider.reply(Reply("One two three", usage="cumulative", input_tokens=100, output_tokens=7))
    graph = build(provider.model(streaming=True))
    with hookline.record() as run_ids:
        reply = graph.invoke({"messages": "Hello"})["messages"][-1]
    usage = hookline.runs.get(run_ids[0]).usage
    assert reply.usage_metadata["input_tokens"] == 400
    assert (usage.input_tokens, usage.output_tokens) == (100, 7)


def test_missing_usage_is_not_zero_and_comes_with_a_fix_that_works(hookline, provider):
    run = ask(hookline, provider.model(stream_usage=None))
    assert run.usage == Usage(unreported=1)
    (finding,) = hookline.checks.of_run(run.run_id)
    assert "stream_usage=True" in finding.fix
    assert ask(hookline, provider.model(stream_usage=True)).usage.input_tokens == 10


def test_zeros_from_a_server_that_does_not_count_are_not_reported(hookline, provider):
    provider.reply(Reply("Hi", input_tokens=0, output_tokens=0))
    assert ask(hookline, provider.model()).usage == Usage(unreported=1)


@pytest.mark.parametrize("price", [None, {"in": 1}, 3, {"input": "1", "output": "2"}])
def test_a_model_with_no_usable_price_has_tokens_and_no_cost(hookline, provider, price):
    usage = ask(hookline, provider.model("house-7b", metadata={MODEL_PRICE: price})).usage
    assert (usage.input_tokens, usage.cost, usage.unpriced) == (10, None, 1)


@pytest.mark.parametrize(("cached", "dollars"), [("", 1400), (", cached_input = 0", 1000)])
def test_a_configured_price_wins_over_the_list(provider, monkeypatch, cached, dollars):
    monkeypatch.setenv("OWN_KEY", "test-key")
    Path("hookline.toml").write_text(
        f'model = "own"\n[models.own]\nmodel = "gpt-4o"\nbase_url = "{provider.url}"\n'
        f'api_key_env = "OWN_KEY"\nprice = {{ input = 1, output = 2{cached} }}\n'
    )
    provider.reply(Reply("Hi", **COUNTS))
    with Hookline(db="memory") as hookline:
        assert hookline.ask("assistant", "Hello").usage.cost == pytest.approx(dollars / 1e6)


@pytest.mark.parametrize(
    ("failure", "lost"),
    [
        (Reply(status=429), Usage()),
        (Reply("One two three", drop_after=2), Usage(unreported=1)),
        (Reply("1 2 3 4", drop_after=2, usage="cumulative"), Usage(10, 2, 0, 0, unpriced=1)),
    ],
    ids=["refused", "cut off", "cut off with running totals"],
)
def test_a_failed_attempt_counts_for_what_is_known_of_it(hookline, provider, failure, lost):
    provider.reply(failure, model="primary")
    run = ask(hookline, provider.model("primary"), ModelFallbackMiddleware(provider.model()))
    answered = Usage(10, 5, 0, 0, unpriced=1)
    assert attempts(hookline, run) == [lost, answered]
    assert run.usage == Usage.total([lost, answered])


def test_a_reply_from_langchains_cache_costs_nothing(hookline, provider):
    model = provider.model("gpt-4o", cache=InMemoryCache())
    first, second = ask(hookline, model), ask(hookline, model)
    assert len(provider.requests) == 1
    assert (first.usage.input_tokens, second.usage) == (10, Usage(0, 0, cost=0.0))


def test_a_run_keeps_its_totals_across_a_pause(hookline, provider):
    bench = Bench(hookline, provider)
    provider.reply(Reply(tool_calls=[PAY], **COUNTS), Reply("Done", **COUNTS))
    bench.load(approval(), model=provider.model("gpt-4o"))
    assert bench.ask().usage.input_tokens == 1000
    assert bench.approve().usage == Usage(2000, 400, 800, 100, pytest.approx(2 * GPT_4O))


def test_cached_and_reasoning_tokens_are_found_under_a_service_tier():
    reported = {
        "input_tokens": 1000,
        "output_tokens": 200,
        "input_token_details": {"flex_cache_read": 400, "flex": 600},
        "output_token_details": {"flex_reasoning": 50, "flex": 150},
    }
    assert usage_of(reported, None, {}) == Usage(**COUNTS, unpriced=1)


def test_anthropics_cache_writes_cost_more_than_plain_input():
    def cost(**details):
        reported = {"input_tokens": 1000, "output_tokens": 1, "input_token_details": details}
        return usage_of(reported, "claude-sonnet-4-5", {}).cost

    assert (
        cost(cache_creation=0, ephemeral_5m_input_tokens=900) == cost(cache_creation=900) > cost()
    )


@given(
    st.integers(1, 10**6), st.lists(st.integers(0, 99), min_size=1), st.booleans(), st.booleans()
)
def test_running_totals_and_increments_give_the_same_sum(tokens_in, steps, running, finished):
    chunks, summed = [], None
    for at, step in enumerate(steps):
        out = sum(steps[: at + 1]) if running else step
        given_in = tokens_in if running or at == 0 else 0
        chunks.append({"input_tokens": given_in, "output_tokens": out, "total_tokens": 0})
        summed = add_usage(summed, chunks[-1])
    total = true_total(summed if finished else None, chunks)
    assert (total["input_tokens"], total["output_tokens"]) == (tokens_in, sum(steps))
