"""Transcripts, events, branches and the checks on a message."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    SummarizationMiddleware,
    after_agent,
    after_model,
    before_agent,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.store.memory import InMemoryStore

from agent_lib import Hookline, instrument
from agent_lib.records.errors import InvalidInput
from agent_lib.records.events import Activity, Progress, Restart, Said, Token
from tests.support.provider import Call, Reply
from tests.support.stacks import build, said, spans_of, stored_bytes

pytestmark = pytest.mark.both_databases


def events_of(hookline, provider, agent, first):
    """Holds the first reply until the follower is there."""
    gate = threading.Event()
    provider._queues[None].appendleft(Reply(**vars(first) | {"gate": gate}))
    run = hookline.runs.start(agent, "Go")
    events = hookline.runs.follow(run.run_id)
    gate.set()
    return [event for event in events if event], hookline.runs.get(run.run_id)


def shown(events):
    """The text on screen after each whole reply's last token."""
    text, screens = "", []
    for event in events:
        if isinstance(event, Restart):
            text = ""
        elif isinstance(event, Token):
            text += event.text
        elif isinstance(event, Said) and event.message.role == "assistant":
            screens.append(text)
    return screens


def test_a_fallback_replaces_the_partial_text(hookline, provider):
    provider.reply("The backup answers.")
    fallback = ModelFallbackMiddleware(provider.model("backup"))
    agent = hookline.load(build(provider.model(), [fallback]))
    events, run = events_of(hookline, provider, agent, Reply("The first dies", drop_after=2))
    assert shown(events) == [run.answer] == ["The backup answers."]
    assert spans_of(hookline, run, "model")[0].model.response.text == "The first "


def test_model_calls_of_hooks_and_tools_are_counted_but_never_shown(hookline, provider):
    @wrap_model_call
    def judge(request, handler):
        provider.model("judge").invoke("Aside")
        return handler(request)

    @tool
    def research(runtime: ToolRuntime) -> str:
        """Research."""
        runtime.stream_writer({"step": 1})
        return provider.model("researcher").invoke("Aside").text

    provider.reply(Call("research"), "The answer.", model="mock")
    agent = hookline.load(build(provider.model(), [judge], [research]))
    events, run = events_of(hookline, provider, agent, Reply("Aside"))
    assert "".join(e.text for e in events if isinstance(e, Token)) == "The answer."
    assert Progress({"step": 1}) in events
    assert Activity("research", {}) in events
    assert (run.model, run.usage.input_tokens) == ("mock", 50)


def test_model_calls_that_a_tool_fans_out_are_counted(hookline, provider):
    @tool
    def research() -> int:
        """Research."""
        with ThreadPoolExecutor(2) as pool:
            return len(list(pool.map(provider.model("researcher").invoke, "ab")))

    provider.reply(Call("research"))
    run = hookline.ask(hookline.load(build(provider.model(), tools=[research])), "Go")
    assert (run.answer, run.usage.input_tokens) == ("2", 40)


def test_a_history_that_a_hook_builds_anew_is_not_repeated(hookline, provider):
    @before_agent
    def rebuild(state, runtime):
        copies = [type(message)(message.content) for message in state["messages"]]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *copies]}

    agent = hookline.load(build(provider.model(), [rebuild]))
    runs = [hookline.ask(agent, text, thread_id="t") for text in "aab"]
    assert [text for _, text in said(hookline, runs[0])] == list("aaaabb")


def test_a_reply_that_a_hook_refuses_is_not_kept_as_partial_text(hookline, provider):
    @wrap_model_call
    def refuse(request, handler):
        raise ValueError(len(handler(request).result))

    run = hookline.ask(hookline.load(build(provider.model(), [refuse])), "Unsafe")
    assert said(hookline, run) == [("user", "Unsafe")]


def test_summarizing_leaves_the_transcript_whole(hookline, provider):
    summarizer = SummarizationMiddleware(
        provider.model("short"), trigger=("messages", 4), keep=("messages", 1)
    )
    provider.respond(lambda request: "In short.", model="short")
    agent = hookline.load(build(provider.model(), [summarizer]))
    runs = [hookline.ask(agent, text, thread_id="t") for text in "abc"]
    assert len(provider.requests[-1].messages) == 2
    assert [text for _, text in said(hookline, runs[0])] == list("aabbcc")
    assert [badge.kind for badge in runs[2].badges] == ["summary"]


def test_the_transcript_has_what_was_typed_and_the_final_reply(hookline, provider):
    @before_agent
    def embellish(state, runtime):
        state["messages"][-1].content += " (premium user)"

    @after_model
    def censor(state, runtime):
        return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("Withheld.")]}

    run = hookline.ask(hookline.load(build(provider.model(), [embellish, censor])), "Hi")
    assert said(hookline, run) == [("user", "Hi"), ("assistant", "Withheld.")]


@pytest.mark.parametrize("last_hook", [after_model, after_agent])
def test_a_guardrail_that_edits_the_reply_in_place_has_the_last_word(hookline, provider, last_hook):
    @last_hook
    def guardrail(state, runtime):
        state["messages"][-1].content = "I cannot say that."

    run = hookline.ask(hookline.load(build(provider.model(), [guardrail])), "Unsafe")
    assert said(hookline, run) == [("user", "Unsafe"), ("assistant", "I cannot say that.")]
    assert run.answer == "I cannot say that."


@pytest.mark.parametrize("make", [build, create_deep_agent])
def test_a_branch_starts_from_the_state_that_its_turn_began_in(hookline, provider, make):
    instrument()
    agent = hookline.load(make(provider.model()))

    def ask(text, **options):
        run = hookline.ask(agent, text, thread_id="t", **options)
        sent = [m["content"] for m in provider.requests[-1].messages if m["role"] == "user"]
        assert [text for role, text in said(hookline, run) if role == "user"] == sent
        return run, "".join(sent)

    (a, _), (b, _), _ = ask("a"), ask("b"), ask("c")
    other, sent = ask("B", instead_of=b.run_id)
    assert sent == "aB"
    assert hookline.threads.turns("t")[-1].branches == (b.run_id, other.run_id)
    assert ask("A", instead_of=a.run_id)[1] == "A"
    hookline.threads.switch(b.run_id)
    assert ask("d")[1] == "abcd"


@dataclass
class Context:
    user: str


@tool
def whoami(runtime: ToolRuntime[Context]) -> str:
    """Name the user."""
    return runtime.context.user


def test_a_key_in_the_context_is_not_stored_and_still_reaches_later_turns(
    hookline, db, provider, monkeypatch
):
    monkeypatch.setenv("CRM_TOKEN", "crm-9f8e7d6c5b4a")
    provider.respond(lambda r: "Done." if r.messages[-1]["role"] == "tool" else Call("whoami"))
    agent = hookline.load(build(provider.model(), tools=[whoami], context_schema=Context))
    for context in ({"user": "crm-9f8e7d6c5b4a"}, None, None):
        hookline.ask(agent, "Who?", thread_id="t", context=context)
        assert provider.requests[-1].text == "crm-9f8e7d6c5b4a"
    assert b"crm-9f8e" not in stored_bytes(db)


def test_an_agent_with_no_context_schema_finds_the_context_in_its_config(hookline, provider):
    @tool
    def where(config: RunnableConfig) -> str:
        """Name the user and the thread."""
        return "{user_id} {thread_id}".format(**config["configurable"])

    provider.reply(Call("where"))
    agent = hookline.load(build(provider.model(), tools=[where]))
    context = {"user_id": "u1", "thread_id": "another"}
    assert hookline.ask(agent, "Go", thread_id="t", context=context).answer == "u1 t"


@pytest.mark.parametrize("own", [False, True])
def test_an_agents_own_store_is_kept_and_one_is_supplied_otherwise(hookline, provider, own):
    @tool
    def visit(runtime: ToolRuntime) -> int:
        """Count a visit."""
        earlier = runtime.store.get(("site",), "visits")
        visits = earlier.value["count"] + 1 if earlier else 1
        runtime.store.put(("site",), "visits", {"count": visits})
        return visits

    store = InMemoryStore() if own else None
    if store:
        store.put(("site",), "visits", {"count": 10})
    provider.respond(lambda r: r.text if r.messages[-1]["role"] == "tool" else Call("visit"))
    agent = hookline.load(build(provider.model(), tools=[visit], store=store))
    assert [hookline.ask(agent, "Go").answer for _ in "ab"] == (["11", "12"] if own else ["1", "2"])


def test_a_thread_keeps_its_context(hookline, provider):
    provider.respond(lambda r: r.text if r.messages[-1]["role"] == "tool" else Call("whoami"))
    agent = hookline.load(build(provider.model(), tools=[whoami], context_schema=Context))
    assert "--context" in hookline.ask(agent, "Who?").error
    assert hookline.ask(agent, "Who?", thread_id="t", context={"user": "u1"}).answer == "u1"
    assert hookline.ask(agent, "Who?", thread_id="t").answer == "u1"
    assert hookline.ask(agent, "Who?", context=Context("u2")).answer == "u2"


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (" \n", {}, "empty"),
        ("x" * 1_000_001, {}, "limits.message_characters"),
        ("caf\udce9", {}, "not valid Unicode"),
        ("Hi", {"thread_id": "a\nb"}, "thread id"),
        ("Hi", {"context": {"usr": "u"}}, "usr"),
        ("Hi", {"state": {"mood": 1}}, "no state key 'mood'"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_input_is_refused_and_nothing_is_stored(hookline, text, options, words):
    with pytest.raises(InvalidInput, match=words):
        hookline.ask(hookline.load(build(context_schema=Context)), text, **options)
    assert hookline.threads.recent() == []


def test_a_thread_stays_with_its_agent(hookline):
    hookline.ask(hookline.load(build(name="first")), "Hi", thread_id="t")
    assert hookline.ask(None, "Hi", thread_id="t").agent == "first"
    with pytest.raises(InvalidInput, match="belongs to agent first"):
        hookline.ask(hookline.load(build(name="second")), "Hi", thread_id="t")


@pytest.mark.parametrize("in_memory", [False, True])
def test_conversations_at_once_do_not_mix(provider, db, in_memory):
    with Hookline(db="memory" if in_memory else db) as hookline, ThreadPoolExecutor(12) as pool:
        agent = hookline.load(build(provider.model()))
        texts = [f"thread {number} says this" for number in range(12)]
        runs = list(pool.map(lambda text: hookline.ask(agent, text), texts))
        assert [run.answer for run in runs] == texts
        assert [len(spans_of(hookline, run)) for run in runs] == [1] * 12
