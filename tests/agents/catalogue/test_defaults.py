"""The defaults stay clear of the ways in which the library's own can mislead."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, wrap_model_call

from agent_lib.agents.catalogue import CATALOGUE, place_for
from agent_lib.agents.demo import ScriptedModel
from agent_lib.agents.middleware import is_model_failure
from agent_lib.records.errors import InvalidInput
from tests.support.open_meteo import OpenMeteoServer
from tests.support.provider import Reply
from tests.support.specs import changes_of, configured, decide, saved, spans_of


def test_retries_let_the_fallback_fire(provider):
    provider.respond(lambda _: Reply(status=500), model="main")
    with configured("[models.spare]", **provider.env("main")) as hookline:
        stack = {"type": "model_fallback", "models": ["spare"]}, {"type": "model_retry"}
        stack[1]["initial_delay"] = 0

        assert hookline.ask(saved(hookline, *stack), "Hi").answer == "Hi"
    assert [request.model for request in provider.requests] == ["main"] * 3 + ["spare"]


def test_a_fallback_does_not_hide_a_bug_in_middleware():
    calls = []

    @wrap_model_call
    def buggy(request, handler):
        calls.append(request.model)
        return handler(request.state["no such key"])

    fallback = ModelFallbackMiddleware(ScriptedModel(), fallback_on=is_model_failure)
    with pytest.raises(KeyError):
        create_agent(ScriptedModel(), middleware=[fallback, buggy]).invoke({"messages": "Hi"})
    assert len(calls) == 1


def test_a_client_that_trips_over_a_reply_still_falls_back():
    class Tripping(ScriptedModel):
        def _generate(self, *args, **kwargs):
            raise KeyError("choices")

    fallback = ModelFallbackMiddleware(ScriptedModel(), fallback_on=is_model_failure)
    state = create_agent(Tripping(), middleware=[fallback]).invoke({"messages": "Say yes"})

    assert state["messages"][-1].text == "yes"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_approved_tool_is_not_retried(order, mode):
    approval = {"type": "human_in_the_loop", "tools": ["get_weather"], "interrupt_mode": mode}
    stack = [approval, {"type": "tool_retry", "initial_delay": 0}][::order]
    with OpenMeteoServer() as weather, configured(weather.toml) as hookline:
        weather.outages = 5
        run = hookline.ask(
            saved(hookline, "tool_error", *stack, tools=["get_weather"]), "Weather in Oslo"
        )

        assert "HTTP 503" in decide(hookline, run, "approve").answer
        assert len(weather.queries) == 1


def test_a_token_trigger_fires_on_chinese(hookline):
    agent = saved(hookline, {"type": "summarization", "trigger_tokens": 900, "keep": 1})
    hookline.ask(agent, "Note " + "今天天很蓝" * 200, thread_id="t")
    run = hookline.ask(agent, "Note more", thread_id="t")

    assert "messages_removed" in changes_of(hookline, run, "SummarizationMiddleware")


def test_a_fraction_trigger_counts_against_the_context_size(hookline):
    options = {"trigger_fraction": 0.05, "keep": 0.001, "keep_unit": "fraction"}
    agent = saved(hookline, {"type": "summarization", **options})
    short = [hookline.ask(agent, "Note it", thread_id="t") for _ in range(2)][-1]
    long = hookline.ask(agent, "Note " + "word " * 400, thread_id="t")

    assert not changes_of(hookline, short, "SummarizationMiddleware")
    assert "messages_removed" in changes_of(hookline, long, "SummarizationMiddleware")


@pytest.mark.parametrize(
    ("middleware", "tools", "prompt"),
    [
        ([], ["write_file"], 'Save "x" to a.txt'),
        (["human_in_the_loop"], ["write_file"], 'Save "x" to a.txt'),
        ([{"type": "subagent", "tools": ["write_file"]}], [], 'Delegate: save "x" to a.txt'),
        ([{"type": "deep_subagent", "tools": ["write_file"]}], [], 'Delegate: save "x" to a.txt'),
        ([{"type": "filesystem", "backend": "workspace"}], [], 'Save "x" to a.txt'),
    ],
)
def test_no_spec_writes_to_the_workspace_without_approval(hookline, middleware, tools, prompt):
    run = hookline.ask(saved(hookline, *middleware, tools=tools), prompt)
    file = Path(".hookline/workspace/a.txt")

    assert not file.exists()
    assert decide(hookline, run, "approve").status == "completed"
    assert file.read_text() == "x"


def test_a_subagent_inherits_pii_rules(hookline):
    Path(".hookline/workspace").mkdir(parents=True)
    Path(".hookline/workspace/a.txt").write_text("ada@example.com")
    rule = {"type": "pii", "apply_to_tool_results": True}
    agent = saved(hookline, rule, {"type": "subagent", "tools": ["read_file"]})
    run = hookline.ask(agent, "Delegate: read a.txt")

    inner = [span for span in spans_of(hookline, run, "hook") if span.agent == "researcher"]
    assert any(change.kind == "tool_result" for span in inner for change in span.changes)


def test_a_real_model_never_falls_back_to_a_scripted_one(provider):
    fallback = {"type": "model_fallback", "models": ["demo-backup"]}
    with configured() as hookline:
        saved(hookline, fallback)
    provider.respond(lambda _: Reply(status=500))
    with configured(**provider.env("main")) as hookline:
        for name in ("trial", "assistant"):
            run = hookline.ask(name, "Hi")
            assert run.status == "failed"
            assert [span.name for span in spans_of(hookline, run, "model")] == ["main"]
        assert [each.code for each in hookline.checks.of_agent("trial")] == ["scripted-fallback"]
        with pytest.raises(InvalidInput, match="never falls back to the scripted 'demo-backup'"):
            saved(hookline, fallback, model="main")


@settings(max_examples=30)
@given(st.lists(st.sampled_from(list(CATALOGUE)), unique=True))
def test_entries_added_in_any_order_land_in_a_sound_one(added):
    stack = []
    for kind in added:
        stack.insert(place_for(kind, stack), kind)

    assert stack == [kind for kind in CATALOGUE if kind in added]
