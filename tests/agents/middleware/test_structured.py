import json

import pytest

from agent_lib.agents.loop import submit
from agent_lib.records.errors import InvalidInput
from tests.support.provider import Call, Reply
from tests.support.specs import changes_of, configured, saved

SCHEMA = {
    "title": "Score",
    "type": "object",
    "properties": {"points": {"type": "integer", "maximum": 10}},
    "required": ["points"],
}
STRATEGIES = ["auto", "tool", "provider", "prompt"]


@pytest.fixture
def hookline(provider):
    with configured(**provider.env()) as opened:
        yield opened


def scorer(hookline, strategy, *middleware):
    response = {"strategy": strategy, "schema": SCHEMA}
    return saved(hookline, *middleware, response_format=response, tools=["calculator"])


def answer(strategy, points):
    value = {"points": points}
    return Call("Score", value) if strategy in ("auto", "tool") else json.dumps(value)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_invalid_answer_is_fed_back_and_shown(hookline, provider, strategy):
    provider.reply(
        Call("calculator", {"expression": "1"}), answer(strategy, 11), answer(strategy, 7)
    )
    run = hookline.ask(scorer(hookline, strategy), "Score it")

    assert run.structured_response == {"points": 7}
    fault = "at $.points, 11 is greater than the maximum of 10"
    assert fault in provider.requests[-1].text
    assert fault in str(changes_of(hookline, run, "ValidateResponse"))
    body = provider.requests[0].body
    assert ("response_format" in body) == (strategy == "provider")
    assert (body.get("tool_choice") == "required") == (strategy in ("auto", "tool"))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_answer_that_stays_invalid_fails_the_run(hookline, provider, strategy):
    provider.respond(lambda _: answer(strategy, "many"))
    run = hookline.ask(scorer(hookline, strategy), "Score it")

    assert (run.status, run.structured_response) == ("failed", None)
    assert "'many' is not of type 'integer'" in run.error
    assert len(provider.requests) == 3


@pytest.mark.parametrize("strategy", ["provider", "prompt"])
def test_text_that_is_not_json_is_fed_back_under_async_too(hookline, provider, strategy):
    provider.reply("Seven.", answer(strategy, 7))
    state = submit(scorer(hookline, strategy).graph.ainvoke({"messages": "Score it"})).result()

    assert state["structured_response"] == {"points": 7}
    assert "not a JSON object" in provider.requests[-1].text


@pytest.mark.parametrize(
    "text",
    [
        'Here it is: {"points": 7}. Enjoy {it}!',
        'For {you}:\n```json\n{"points": 7}\n```',
        '<think>{"points": 1}?</think>\n{"points": 7}',
    ],
)
def test_the_prompt_route_finds_the_object_in_a_chatty_reply(hookline, provider, text):
    provider.reply(text)

    assert hookline.ask(scorer(hookline, "prompt"), "Go").structured_response == {"points": 7}
    assert '"maximum": 10' in provider.requests[0].messages[0]["content"]


def test_pii_rules_for_output_cover_a_structured_response(hookline, provider):
    rule = {"type": "pii", "apply_to_input": False, "apply_to_output": True}
    provider.reply('{"points": 7, "by": "ada@example.com"}')

    run = hookline.ask(scorer(hookline, "auto", rule), "Go")

    assert run.structured_response == {"points": 7, "by": "[REDACTED_EMAIL]"}
    with pytest.raises(InvalidInput, match="Use provider or prompt"):
        scorer(hookline, "tool", rule)


def test_an_invalid_answer_beside_a_tool_call_is_not_accepted(hookline, provider):
    calls = [Call("calculator", {"expression": "1"}), answer("tool", 11)]
    provider.reply(Reply(tool_calls=calls), answer("tool", 7))

    assert hookline.ask(scorer(hookline, "tool"), "Go").structured_response == {"points": 7}


@pytest.mark.parametrize(
    "ending",
    [
        {"type": "input_guard", "phrases": ["again"]},
        {"type": "model_call_limit", "thread_limit": 1},
    ],
)
def test_a_turn_that_ends_early_has_no_response_left_from_the_last(hookline, provider, ending):
    provider.reply(answer("prompt", 7))
    agent = scorer(hookline, "prompt", ending)
    runs = [hookline.ask(agent, text, thread_id="t") for text in ("Go", "Go again")]

    assert [run.structured_response for run in runs] == [{"points": 7}, None]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_demo_model_follows_each_strategy(hookline, strategy):
    response = {"strategy": strategy, "schema": SCHEMA}
    agent = saved(hookline, model="demo", response_format=response)

    assert hookline.ask(agent, "Be wrong first, then give 4").structured_response == {"points": 4}
