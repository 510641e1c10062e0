import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.exceptions import ModelError
from langchain_core.tools import tool
from pydantic import BaseModel

from agent_lib.agents.demo import SCRIPTED_MODELS, ScriptedModel, demo_model
from agent_lib.agents.loop import submit
from agent_lib.agents.tools import Workspace, calculator, current_time
from agent_lib.records.usage import MODEL_LABEL, MODEL_SCRIPTED
from tests.support.specs import decide


@pytest.mark.parametrize("name", SCRIPTED_MODELS)
def test_each_is_labelled(name):
    metadata = demo_model(name).metadata

    assert (metadata[MODEL_LABEL], metadata[MODEL_SCRIPTED]) == (f"{name} (scripted)", True)


def test_it_streams_words_and_counts_them_truly():
    async def streamed():
        return [chunk async for chunk in ScriptedModel().astream("Say one two 三四")]

    for chunks in (list(ScriptedModel().stream("Say one two 三四")), submit(streamed()).result()):
        assert [chunk.text for chunk in chunks] == ["one", " two", " 三", "四", ""]
        assert chunks[-1].response_metadata["finish_reason"] == "stop"
        assert chunks[-1].usage_metadata == {
            "input_tokens": 5,
            "output_tokens": 4,
            "total_tokens": 9,
        }


def test_it_says_what_it_cannot_do():
    assert "HOOKLINE_MODEL" in ScriptedModel().invoke("Write me a sonnet").text
    assert "no `calculator` tool" in ScriptedModel().invoke("What is 2 + 2?").text


def test_the_flaky_one_fails_one_call_in_three():
    outcomes = demo_model("demo-flaky").batch(["Say a"] * 6, return_exceptions=True)

    assert sum(isinstance(outcome, ModelError) for outcome in outcomes) == 2


@pytest.mark.parametrize(
    ("decision", "answer"),
    [
        (["reject"], "You rejected `write_file`, so it did not run."),
        (["reject", "Too risky"], "did not run. Reason: Too risky"),
        (["respond", "Done by me"], "You answered in place of `write_file`, which did not run"),
        (["edit", {"path": "b.txt", "content": "four"}], "returned: Wrote 4 bytes to b.txt"),
        (["edit", {"path": "../b.txt", "content": ""}], "failed: '../b.txt' is not in the"),
    ],
)
def test_it_reports_what_really_happened(hookline, decision, answer):
    run = hookline.ask("assistant", 'Save "x" to a.txt')

    assert answer in decide(hookline, run, *decision).answer


@tool
def send_email(to: str, body: str) -> str:
    """Send an email."""
    return f"Sent to {to}"


@tool
def get_weather(location: str) -> str:
    """Give the weather."""
    return f"Sunny in {location}"


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Please send an email to bob@example.com.", "Sent to bob@example.com"),
        ('send_email {"to": "Al", "body": "Hi"}', "Sent to Al"),
        ("What's the weather in New York?", "Sunny in New York"),
    ],
)
def test_it_calls_a_users_own_tools(prompt, answer):
    state = create_agent(ScriptedModel(), [send_email, get_weather]).invoke({"messages": prompt})

    assert state["messages"][-1].text.endswith(answer)


@pytest.mark.parametrize(
    ("prompt", "expressions"),
    [
        ("What is (17 + 3) * 2.5?", ["(17 + 3) * 2.5"]),
        ("1,000 * 3.", ["1000 * 3"]),
        ("计算3*4是多少", ["3*4"]),
        ("See you on 2026-01-15", []),
    ],
)
def test_sums_are_read_whole(prompt, expressions):
    calls = ScriptedModel().bind_tools([calculator]).invoke(prompt).tool_calls

    assert [call["args"]["expression"] for call in calls] == expressions


def test_it_fills_a_users_own_response_model():
    class Order(BaseModel):
        item: str
        quantity: int

    state = create_agent(ScriptedModel(), response_format=Order).invoke({"messages": "3 teapots"})

    assert state["structured_response"].quantity == 3


TOOLS = [calculator, current_time, send_email, Workspace(".").tool("write_file")]
WORDS = "save|x|to a.txt|1 + 1|what time|in Oslo|weather|plan|:|remember|send_email|{|}|好|\n"


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(WORDS.split("|")), max_size=8).map(" ".join),
    st.lists(st.sampled_from(range(len(TOOLS))), unique=True),
)
def test_it_always_replies_and_calls_only_bound_tools(prompt, chosen):
    tools = [TOOLS[index] for index in chosen]
    reply = ScriptedModel().bind_tools(tools).invoke(prompt)

    assert reply.text or reply.tool_calls
    assert {call["name"] for call in reply.tool_calls} <= {each.name for each in tools}
