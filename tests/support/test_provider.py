import asyncio
import threading

import httpx
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.support.provider import Call, Reply


def streamed(model):
    first, *rest = model.stream("Hi")
    return sum(rest, first)


def test_replies_come_from_the_most_specific_source(provider):
    assert provider.model().invoke("echo me").text == "echo me"
    provider.respond(lambda request: f"asked {request.model}")
    provider.reply("shared")
    provider.reply("own", model="b")
    answers = [provider.model("b").invoke("Hi").text for _ in range(3)]
    assert answers == ["own", "shared", "asked b"]
    assert provider.requests[0].headers["authorization"] == "Bearer test-key"


@pytest.mark.parametrize("ask", [streamed, lambda model: model.invoke("Hi")])
def test_text_tool_calls_and_usage_arrive(provider, ask):
    provider.reply(Reply("Let me add.", [Call("add", {"a": 1}, id="c")], input_tokens=7))
    message = ask(provider.model())
    assert message.text == "Let me add."
    assert message.tool_calls == [{"name": "add", "args": {"a": 1}, "id": "c", "type": "tool_call"}]
    assert message.usage_metadata["total_tokens"] == 12
    assert message.response_metadata["finish_reason"] == "tool_calls"


def test_async_client_is_served(provider):
    async def ask():
        model = provider.model()
        async with model.root_async_client:
            return [chunk.text async for chunk in model.astream("a b")]

    assert "".join(asyncio.run(ask())) == "a b"


def test_usage_can_be_absent_or_cumulative(provider):
    provider.reply(Reply("a b", usage=None), Reply("a b", usage="cumulative", output_tokens=3))
    assert streamed(provider.model()).usage_metadata is None
    usages = [chunk.usage_metadata for chunk in provider.model().stream("Hi")]
    assert [usage["output_tokens"] for usage in usages if usage] == [1, 2, 3]


def test_failures(provider):
    provider.reply(Reply(status=429), Reply("a b c", drop_after=2))
    with pytest.raises(openai.RateLimitError):
        provider.model().invoke("Hi")
    request = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.post(f"{provider.url}/chat/completions", json=request)


def test_gate_holds_the_stream(provider):
    gate = threading.Event()
    provider.reply(Reply("a b", gate=gate, gate_after=1))
    chunks = provider.model().stream("Hi")
    assert next(chunks).text == "a "
    assert provider.holding.wait(30)
    gate.set()
    assert "".join(chunk.text for chunk in chunks) == "b"


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("", tool_calls=[{"name": "add", "args": {}, "id": "c"}]),
        ToolMessage("3", tool_call_id="c"),
    ],
)
def test_malformed_history_is_refused(provider, message):
    with pytest.raises(openai.BadRequestError):
        provider.model().invoke([HumanMessage("Hi"), message, HumanMessage("Go on")])
    assert len(provider.refusals) == 1
