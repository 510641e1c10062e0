import pytest

from agent_lib.agents.loop import submit
from agent_lib.agents.middleware.screening import holds
from tests.support.provider import Call, Reply
from tests.support.specs import configured, saved

FILTER = {"type": "output_filter", "phrases": ["top secret"]}


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("TOP \n Secret!", "top secret", True),
        ("ｔｏｐ secret", "top secret", True),
        ("这是secret吗", "secret", True),
        ("a密码b", "密码", True),
        ("my secretary", "secret", False),
        ("a.b", "a.b", True),
        ("axb", "a.b", False),
    ],
)
def test_phrases(text, phrase, found):
    assert holds(text, [phrase]) is found


def test_a_refused_message_never_reaches_the_model_but_stays_in_the_transcript(provider):
    with configured(**provider.env()) as hookline:
        agent = saved(hookline, {"type": "input_guard", "phrases": ["poison"]})
        for text in ("Some poison", "Hello"):
            hookline.ask(agent, text, thread_id="t")

        assert hookline.threads.messages("t")[0].text == "Some poison"
    assert len(provider.requests) == 1
    assert "poison" not in str(provider.requests[0].body)


@pytest.mark.parametrize("order", [1, -1])
def test_blocked_text_is_never_streamed_even_from_a_fallback(provider, order):
    provider.respond(lambda _: Reply(status=500), model="main")
    provider.respond(lambda _: "It is top secret stuff", model="spare")
    with configured("[models.spare]", **provider.env("main")) as hookline:
        agent = saved(hookline, *[FILTER, {"type": "model_fallback", "models": ["spare"]}][::order])
        run = hookline.runs.start(agent, "Tell me")
        events = list(hookline.runs.follow(run.run_id))

        async def streamed():
            return [
                m async for m, _ in agent.graph.astream({"messages": "Go"}, stream_mode="messages")
            ]

        for seen in (events, hookline.threads.messages(run.thread_id), submit(streamed()).result()):
            assert "withheld by the output filter" in str(seen)
            assert "stuff" not in str(seen)


def test_a_tool_call_that_holds_a_phrase_does_not_run(provider):
    provider.reply(Call("remember", {"fact": "top\nsecret"}))
    with configured(**provider.env()) as hookline:
        assert "withheld" in hookline.ask(saved(hookline, FILTER, tools=["remember"]), "Go").answer
        assert hookline.memories.list() == []
