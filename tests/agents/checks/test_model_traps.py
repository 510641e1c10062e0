"""Each test lets a trap bite, and then asks the stack and the trace about it."""

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRefusalMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    before_agent,
    wrap_model_call,
)
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from agent_lib.agents.middleware import RouteByLength
from agent_lib.agents.middleware.pii import PiiDetector
from tests.support.provider import Reply
from tests.support.traps import DOWN

EMAIL = "ada@example.com"


def retry(**options):
    return ModelRetryMiddleware(initial_delay=0, **options)


@pytest.mark.parametrize("on_failure", ["continue", "raise", str])
def test_a_retry_inside_a_fallback_keeps_it_from_firing(bench, provider, on_failure):
    provider.respond(lambda _: DOWN, model="primary")
    bench.load(bench.fallback(), retry(on_failure=on_failure))
    assert bench.ask().status == "completed"
    assert bench.called == ["primary"] * 3
    expected = [("retry-hides-failure", "ModelRetryMiddleware", "error")]
    assert bench.in_stack == bench.in_trace == expected
    assert len(bench.hookline.checks.of_run(bench.run.run_id)) == 1


@pytest.mark.parametrize("fix", ["error", "order"])
def test_both_fixes_let_the_fallback_fire(bench, provider, fix):
    provider.respond(lambda _: DOWN, model="primary")
    stacks = {
        "error": (bench.fallback(), retry(on_failure="error")),
        "order": (retry(), bench.fallback()),
    }
    bench.load(*stacks[fix])
    assert bench.ask().model == "backup"
    assert bench.in_stack == bench.in_trace == []


def test_a_retry_told_to_raise_does_not(bench, provider):
    provider.respond(lambda _: DOWN)
    bench.load(retry(on_failure="raise"))
    assert bench.ask().answer.startswith("Model call failed")
    assert bench.in_stack == [("retry-option", "ModelRetryMiddleware", "warning")]


def test_a_hook_that_catches_the_error_keeps_the_fallback_from_firing(bench, provider):
    @wrap_model_call
    def apologise(request, handler):
        try:
            return handler(request)
        except Exception:
            return AIMessage("Sorry.")

    provider.reply(DOWN)
    bench.load(bench.fallback(), apologise)
    assert (bench.ask().answer, bench.called) == ("Sorry.", ["primary"])
    assert bench.in_trace == [("hook-hides-failure", "apologise", "error")]


def routers(model):
    @wrap_model_call
    def decorated(request, handler):
        return handler(request.override(model=model))

    class Async(AgentMiddleware):
        async def awrap_model_call(self, request, handler):
            """A docstring
that is not indented."""  # fmt: skip
            return await handler(request.override(model=model))

    def choose(request):
        return request.override(model=model)

    @wrap_model_call
    def indirect(request, handler):
        return handler(choose(request))

    return {
        "decorated": decorated,
        "class": Async(),
        "built in": RouteByLength(0, model),
        "indirect": indirect,
    }


@pytest.mark.parametrize("kind", ["decorated", "class", "built in", "indirect"])
def test_a_model_override_inside_a_fallback_defeats_it(bench, provider, kind):
    provider.respond(lambda _: DOWN, model="routed")
    router = routers(provider.model("routed"))[kind]
    bench.load(bench.fallback(), router)
    assert (bench.ask().status, bench.called) == ("failed", ["routed", "routed"])
    expected = [("override-defeats-fallback", router.name, "error")]
    assert bench.in_trace == expected
    assert bench.in_stack == ([] if kind == "indirect" else expected)

    bench.load(router, bench.fallback())
    assert bench.ask().model == "backup"
    assert bench.in_stack == bench.in_trace == []


def test_an_override_that_spares_the_fallback_model_is_sound(bench, provider):
    primary, routed = provider.model("primary"), provider.model("routed")

    @wrap_model_call
    def careful(request, handler):
        return handler(request.override(model=routed) if request.model is primary else request)

    provider.reply(DOWN, model="routed")
    bench.load(bench.fallback(), careful, model=primary)
    assert bench.ask().model == "backup"
    assert bench.in_stack == bench.in_trace == []


class Refuser(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self

    def _should_stream(self, **options):
        return False


def test_a_refusal_outside_a_fallback_never_falls_back(bench):
    def refuser():
        block = {"type": "refusal", "refusal": "No."}
        reply = AIMessage([block], response_metadata={"output_version": "v1"})
        return Refuser(messages=iter([reply]))

    bench.load(ModelRefusalMiddleware(), bench.fallback(), model=refuser())
    assert (bench.ask().status, bench.called) == ("failed", [])
    assert bench.in_stack == [("refusal-outside-fallback", "ModelRefusalMiddleware", "warning")]

    bench.load(bench.fallback(), ModelRefusalMiddleware(), model=refuser())
    assert bench.ask().model == "backup"
    assert bench.in_stack == bench.in_trace == []


def test_a_fallback_hides_a_bug_in_middleware(bench):
    @wrap_model_call
    def lookup(request, handler):
        {"backup": 1}[request.model.model_name]
        return handler(request)

    bench.load(bench.fallback(), lookup)
    assert (bench.ask().status, bench.called) == ("completed", ["backup"])
    assert bench.in_trace == [("fallback-hides-bug", "ModelFallbackMiddleware", "warning")]


def summarizer(provider, **options):
    options = options or {"trigger": ("messages", 2)}
    return SummarizationMiddleware(provider.model("summarizer"), keep=("messages", 1), **options)


def ask_with_history(bench):
    history = [("user", f"I am {EMAIL}"), ("ai", "Noted."), ("user", "Who am I?")]
    with bench.hookline.record() as run_ids:
        bench.agent.graph.invoke({"messages": history})
    bench.run = bench.hookline.runs.get(run_ids[0])


def test_a_summarizer_before_the_redaction_gets_the_raw_text(bench, provider):
    provider.respond(lambda _: "Fine.")
    bench.load(summarizer(provider), PIIMiddleware("email"))
    ask_with_history(bench)
    assert bench.called[0] == "summarizer"
    assert EMAIL in provider.requests[0].text
    assert (
        bench.in_stack == bench.in_trace == [("pii-too-late", "SummarizationMiddleware", "error")]
    )


def test_a_summarizer_after_the_redaction_is_sound(bench, provider):
    bench.load(PIIMiddleware("email"), summarizer(provider))
    ask_with_history(bench)
    assert bench.called[0] == "summarizer"
    assert not any(EMAIL in str(request.body) for request in provider.requests)
    assert bench.in_stack == bench.in_trace == []


def test_a_call_in_before_agent_gets_the_raw_text_in_any_order(bench, provider):
    @before_agent
    def classify(state, runtime):
        provider.model("classifier").invoke(state["messages"])

    bench.load(PIIMiddleware("email"), classify)
    bench.ask(f"I am {EMAIL}")
    assert EMAIL in provider.requests[0].text
    assert bench.in_trace == [("pii-before-agent", "classify", "error")]


def test_a_misspelt_trigger_turns_the_summarizer_off(bench, provider):
    bench.load(summarizer(provider, triger=("messages", 2)))
    ask_with_history(bench)
    assert bench.called == ["primary"]
    assert bench.in_stack == [("summarizer-never-fires", "SummarizationMiddleware", "warning")]


def test_a_fallback_does_not_cover_the_summarizer(bench, provider):
    provider.respond(lambda _: Reply(status=401), model="summarizer")
    bench.load(summarizer(provider), ModelFallbackMiddleware(provider.model("backup")))
    bench.ask(thread_id="t")
    assert bench.ask(thread_id="t").status == "failed"
    assert "backup" not in bench.called
    assert bench.in_trace == [("call-outside-fallback", "SummarizationMiddleware", "warning")]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("email", EMAIL),
        ("credit_card", "4111111111111111"),
        ("ip", "10.1.2.3"),
        ("mac_address", "00:1A:2B:3C:4D:5E"),
    ],
)
def test_the_built_in_detectors_miss_what_touches_chinese(bench, provider, kind, value):
    bench.load(PIIMiddleware(kind))
    bench.ask(f"我的是{value}谢谢")
    assert value in provider.requests[-1].text
    assert bench.in_trace == [("pii-missed", f"PIIMiddleware[{kind}]", "error")]

    bench.load(PIIMiddleware(kind, detector=PiiDetector(kind)))
    bench.ask(f"我的是{value}谢谢，订单4111111111111112号")
    assert value not in provider.requests[-1].text
    assert bench.in_trace == []


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash"])
@pytest.mark.parametrize("gap", ["", " "])
def test_what_stands_in_for_a_value_is_not_taken_for_one(bench, strategy, gap):
    detector = None if gap else PiiDetector("email")
    bench.load(PIIMiddleware("email", strategy=strategy, detector=detector))
    bench.ask(f"我的是{gap}{EMAIL}{gap}谢谢")
    assert bench.in_trace == []


def test_a_stream_that_just_stops_passes_for_an_answer(bench, provider):
    provider.respond(lambda _: Reply("The answer is", finish=None), model="primary")
    bench.load(bench.fallback())
    assert (bench.ask().answer, bench.called) == ("The answer is", ["primary"])
    assert bench.in_trace == [("no-finish-reason", "primary", "warning")]

    bench.load(bench.fallback(), model=provider.model("primary", require_finish_signal=True))
    assert bench.ask().model == "backup"
    assert bench.in_trace == []
