import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import middleware as m
from langchain_core.tools import tool

from agent_lib.tracing.estimates import text_tokens
from tests.support.provider import Call, Reply
from tests.support.stacks import add, build

ENGLISH = "The quick brown fox jumps over the lazy dog, and then it rests. "


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [(ENGLISH * 10, 0.2, 0.3), ("今天天气很好，我们去公园散步吧。" * 10, 0.6, 1.1)],
)
def test_tokens_a_character_suit_the_script(text, low, high):
    assert low <= text_tokens(text) / len(text) <= high


@given(st.text(st.characters()), st.text())
def test_more_text_is_never_fewer_tokens(text, more):
    assert text_tokens(text + more) >= text_tokens(text) >= bool(text)


def test_each_request_of_the_thread_is_split_by_what_it_holds(hookline, provider):
    provider.reply(Call("add", {"a": 1, "b": 2}), Reply("Three", input_tokens=77), "Bye")
    agent = hookline.load(build(provider.model(), system_prompt=ENGLISH))
    first = hookline.ask(agent, "Add", thread_id="t")
    second = hookline.ask(agent, "好" * 1000, thread_id="t")
    growth = hookline.traces.context_growth(first.run_id)
    one, two, three = growth.sizes
    assert [size.run.run_id for size in growth.sizes] == [first.run_id] * 2 + [second.run_id]
    assert one.system_prompt == three.system_prompt >= text_tokens(ENGLISH)
    assert one.tool_schemas == three.tool_schemas > 0
    assert 0 == one.tool_results < two.tool_results == three.tool_results
    assert 800 <= three.history - two.history < 830
    assert (two.reported, growth.effects, growth.complete) == (77, (), True)
    assert not hookline.traces.context_growth(second.run_id, turns=1).complete
    assert len(hookline.traces.context_growth(first.run_id, turns=1).sizes) == 2


def test_the_effects_of_middleware_add_up_to_the_difference_that_they_make(hookline, provider):
    @m.wrap_model_call
    def lecture(request, handler):
        return handler(request.override(system_prompt=request.system_prompt + ENGLISH * 5))

    @m.wrap_model_call
    def forget(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    @m.wrap_model_call
    def disarm(request, handler):
        return handler(
            request.override(tools=[]) if len(request.state["messages"]) > 1 else request
        )

    def last_turn(name, stack):
        provider.reply("One", "Two")
        agent = hookline.load(build(provider.model(), stack, system_prompt="Hi. ", name=name))
        run_id = [hookline.ask(agent, ENGLISH * 20, thread_id=name).run_id for _ in range(2)][-1]
        growth = hookline.traces.context_growth(run_id)
        effects = {e.middleware: e.tokens for e in growth.effects if e.run_id == run_id}
        return growth.sizes[-1].total, effects

    bare, _ = last_turn("bare", [])
    shaped, effects = last_turn("shaped", [lecture, forget, disarm])
    assert effects["lecture"] > 0 > effects["disarm"] > effects["forget"]
    assert sum(effects.values()) == shaped - bare


def test_a_tool_that_no_model_saw_has_no_size(hookline, provider):
    @tool
    def secret() -> str:
        """Never offered."""
        return ""

    @m.wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[add]))

    run = hookline.ask(hookline.load(build(provider.model(), [hide], [add, secret])), "Hi")
    [effect] = hookline.traces.context_growth(run.run_id).effects
    assert (effect.tokens, effect.unsized_tools) == (0, 1)
