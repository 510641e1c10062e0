"""What the agent's PII middleware removes, and keys, are nowhere in the database."""

from typing import NotRequired

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import (
    AgentState,
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    ToolRetryMiddleware,
    before_agent,
    before_model,
)
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from agent_lib import Hookline, instrument
from tests.support.provider import Call, Reply
from tests.support.stacks import build, layer, said, spans_of, stored_bytes

EMAIL = "quentin.marlowe@example.org"


@tool
def look_up(name: str) -> str:
    """Look a person up."""
    return f"Their address is {EMAIL}, as of today."


def kept_anywhere(text=EMAIL):
    return text.encode() in stored_bytes()


def pii(place="input", strategy="redact", **options):
    places = {f"apply_to_{each}": each == place for each in ("input", "output", "tool_results")}
    return PIIMiddleware("email", strategy=strategy, **places, **options)


def test_the_search_finds_what_is_not_redacted(hookline, provider):
    hookline.ask(hookline.load(build(provider.model())), f"{'padding ' * 300}{EMAIL}")
    assert kept_anywhere()


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash", "block"])
@pytest.mark.parametrize("place", ["input", "output", "tool_results"])
def test_a_removed_value_is_kept_nowhere(hookline, provider, caplog, place, strategy):
    provider.reply(Call("look_up", {"name": "Q"}) if place == "tool_results" else "Noted.")
    if place == "output":
        provider.reply(Reply(["Write to ", EMAIL[:9], EMAIL[9:], " soon."]), model="mock")
    stack = [layer("Outer"), pii(place, strategy), layer("Inner")]
    agent = hookline.load(build(provider.model(), stack, [look_up]))
    started = hookline.runs.start(agent, f"Mail {EMAIL} now" if place == "input" else "Go")
    events = list(hookline.runs.follow(started.run_id))
    run = hookline.runs.wait(started.run_id)
    assert (run.status, run.failure) == (
        ("failed", "blocked") if strategy == "block" else ("completed", None)
    )
    after = hookline.ask(agent, "Next", thread_id=run.thread_id)
    assert after.status == "completed", after.error
    assert EMAIL not in f"{events} {caplog.text} {[each.body for each in provider.requests]}"
    assert not kept_anywhere()


def test_the_diff_shows_where_a_redaction_happened(hookline, provider):
    run = hookline.ask(hookline.load(build(provider.model(), [pii()])), f"Mail {EMAIL} now")
    [change] = [c for c in spans_of(hookline, run)[0].changes if not c.private]
    assert change.summary == "rewrote 1 message"
    assert [(w.kind, w.placeholder) for w in change.before[0].withheld] == [
        ("email", "[REDACTED_EMAIL]")
    ]
    assert (change.after[0].text, change.after[0].withheld) == ("Mail [REDACTED_EMAIL] now", ())
    assert hookline.threads.get(run.thread_id).title == "Mail [REDACTED_EMAIL] now"
    assert [badge.kind for badge in run.badges] == ["redaction"]


def test_a_blocked_message_never_reaches_the_model(hookline, provider):
    agent = hookline.load(build(provider.model(), [pii(strategy="block")]))
    for text in ("First", f"Mail {EMAIL}", "Third"):
        hookline.ask(agent, text, thread_id="t")
    assert [m["content"] for m in provider.requests[-1].messages] == ["First", "First", "Third"]


@pytest.mark.parametrize(
    ("detector", "text", "value"),
    [
        (r"1[3-9]\d{9}", "我的电话是13812345678谢谢", "13812345678"),
        (lambda text: [{"start": 2, "end": 7}] if "zqxjk" in text else [], "a zqxjkb", "zqxjk"),
    ],
)
def test_custom_detectors(hookline, provider, detector, text, value):
    guard = PIIMiddleware("custom", detector=detector)
    run = hookline.ask(hookline.load(build(provider.model(), [guard])), text)
    assert "[REDACTED_CUSTOM]" in run.answer
    assert not kept_anywhere(value)


def test_a_short_value_is_not_cut_out_of_other_words(hookline, provider):
    provider.reply("Order 14205 is ready.")
    guard = PIIMiddleware("age", detector=r"\b\d{2}\b")
    run = hookline.ask(hookline.load(build(provider.model(), [guard])), "I am 42.")
    assert said(hookline, run) == [
        ("user", "I am [REDACTED_AGE]."),
        ("assistant", "Order 14205 is ready."),
    ]


class Copied(AgentState):
    original: NotRequired[str]
    owner: NotRequired[str]


def test_copies_in_state_and_errors_go_but_the_callers_own_state_stays(hookline, provider):
    @before_agent(state_schema=Copied)
    def copy(state, runtime):
        return {"original": state["messages"][-1].text}

    owners = []

    @before_model
    def fail(state, runtime):
        owners.append(state.get("owner"))
        raise ValueError(f"Cannot handle {state['original']}")

    agent = hookline.load(build(provider.model(), [copy, pii(), fail]))
    run = hookline.ask(agent, f"Mail {EMAIL}")
    assert run.error == "ValueError: Cannot handle Mail [REDACTED_EMAIL]"
    assert not kept_anywhere()
    assert "state key original" in spans_of(hookline, run, "guard")[0].changes[0].summary
    hookline.ask(agent, f"I am {EMAIL}", thread_id="t", state={"owner": EMAIL})
    hookline.ask(agent, f"Still {EMAIL}", thread_id="t")
    hookline.ask(agent, "Again", thread_id="t")
    assert owners[1:] == [EMAIL] * 3


def test_a_turn_that_an_earlier_guard_ended(hookline, provider):
    @before_model(can_jump_to=["end"])
    def guard(state, runtime):
        if "Mail" in state["messages"][-1].text:
            return {"jump_to": "end", "messages": [AIMessage("No.")]}
        return None

    agent = hookline.load(build(provider.model(), [guard, pii()]))
    assert hookline.ask(agent, f"Mail {EMAIL}", thread_id="t").answer == "No."
    assert not kept_anywhere()
    hookline.ask(agent, "Hello", thread_id="t")
    assert provider.requests[0].messages[0]["content"] == "Mail [REDACTED_EMAIL]"


@pytest.mark.parametrize("ending", ["reply", "close", "delete"])
def test_input_that_awaits_redaction_is_erased_when_its_run_ends(provider, ending):
    seen = []

    @before_agent
    def confirm(state, runtime):
        interrupt("Go on?")
        seen.append(state["messages"][-1].text)

    graph = build(provider.model(), [confirm, pii(strategy="block")])
    with Hookline(db="hookline.db") as first:
        run = first.ask(first.load(graph), f"Mail {EMAIL}")
        assert EMAIL not in repr((first.traces.get(run.run_id), said(first, run)))
    with Hookline(db="hookline.db") as second:
        second.load(graph)
        if ending == "reply":
            assert second.approvals.respond(run.approvals[0].id, "yes").failure == "blocked"
            assert seen == [f"Mail {EMAIL}"]
        elif ending == "close":
            second.runs.close(run.run_id)
        else:
            second.threads.delete(run.thread_id)
        assert not kept_anywhere()


def test_a_paused_run_keeps_tool_arguments_and_nothing_else(hookline, provider):
    other = "reviewer.sees@example.org"
    provider.reply(Call("look_up", {"name": other}), "Done.")
    stack = [pii(), HumanInTheLoopMiddleware({"look_up": True})]
    run = hookline.ask(hookline.load(build(provider.model(), stack, [look_up])), f"{EMAIL} {other}")
    assert run.approvals[0].args == {"name": other}
    assert not kept_anywhere()
    run = hookline.approvals.approve(run.approvals[0].id)
    assert spans_of(hookline, run, "tool")[0].tool.args == {"name": other}


@pytest.mark.parametrize("place", ["input", "tool_results"])
def test_a_deep_agent_and_its_subagent(hookline, provider, place):
    instrument()
    task = Call("task", {"description": "Find Q", "subagent_type": "general-purpose"})
    found = f"It is {EMAIL}." if place == "tool_results" else "Nothing."
    provider.reply(task, Reply(found, tool_calls=[Call("ls", {"path": "/"})]), found, "Done.")
    agent = hookline.load(create_deep_agent(provider.model(), middleware=[pii(place)]))
    run = hookline.ask(agent, f"Mail {EMAIL}" if place == "input" else "Go")
    assert run.answer == "Done."
    assert hookline.ask(agent, "Thanks", thread_id=run.thread_id).answer == "Thanks"
    assert not kept_anywhere()


def test_keys_and_connection_passwords(hookline, provider, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "env-5ecret-9f8e7d6c")
    monkeypatch.setenv("HOOKLINE_SIGN_IN__TOKENS", f"support:member:{'t0ken' * 7}")
    monkeypatch.setenv("OLLAMA_API_KEY", "ollama")

    @tool
    def query() -> str:
        """Query."""
        raise OSError("env-5ecret-9f8e7d6c failed at postgresql://app:hunter2pw@db/main")

    provider.reply(Reply(status=401, error="Bad key sk-inline-123456789"), Call("query"))
    agent = hookline.load(build(provider.model(api_key="sk-inline-123456789"), tools=[query]))
    assert "Bad key [SECRET]" in hookline.ask(agent, "Hi").error
    run = hookline.ask(agent, f"I use ollama in support, as {'t0ken' * 7}")
    assert run.error == "OSError: [SECRET] failed at postgresql://app:[SECRET]@db/main"
    assert run.prompt == "I use ollama in support, as [SECRET]"
    assert not any(map(kept_anywhere, ["sk-inline", "env-5ecret", "hunter2pw"]))


def test_an_approved_tool_runs_with_the_key_that_the_database_never_held(
    hookline, provider, monkeypatch
):
    monkeypatch.setenv("SEARCH_API_KEY", "env-5ecret-9f8e7d6c")
    monkeypatch.setenv("JIRA_PROJECT_KEY", "PLATFORM2")
    got = []

    @tool
    def fetch(query: str) -> str:
        """Fetch."""
        got.append(query)
        return "fetched"

    query = "PLATFORM2-17 env-5ecret-9f8e7d6c [SECRET]"
    provider.reply(Call("fetch", {"query": query}))
    gate = HumanInTheLoopMiddleware({"fetch": True})
    run = hookline.ask(hookline.load(build(provider.model(), [gate], [fetch])), "Go")
    assert run.approvals[0].args == {"query": "PLATFORM2-17 [SECRET] [SECRET]"}
    hookline.approvals.approve(run.approvals[0].id)
    assert got == [query]
    assert not kept_anywhere("env-5ecret")


def test_a_short_number_that_turns_up_by_chance_stays(hookline, provider):
    provider.reply("The total is 250 euros.")
    guard = PIIMiddleware("cvv", detector=r"\b\d{3}\b")
    run = hookline.ask(hookline.load(build(provider.model(), [guard])), "Codes: 250 731")
    assert [text for _, text in said(hookline, run)] == [
        "Codes: [REDACTED_CVV] [REDACTED_CVV]",
        "The total is 250 euros.",
    ]


def test_an_error_that_becomes_a_redacted_result(hookline, provider):
    @tool
    def mail() -> str:
        """Mail."""
        raise OSError(f"{EMAIL} bounced")

    provider.reply(Call("mail"))
    stack = [pii("tool_results"), ToolRetryMiddleware(max_retries=1, initial_delay=0)]
    run = hookline.ask(hookline.load(build(provider.model(), stack, [mail])), "Go")
    assert "[REDACTED_EMAIL] bounced" in run.answer
    assert not kept_anywhere()


def test_an_agent_that_a_node_calls(hookline, provider):
    def factory():
        inner = {"agent": build(provider.model(), [pii()])}
        graph = StateGraph(MessagesState).add_node("ask", lambda s: inner["agent"].invoke(s))
        return graph.add_edge(START, "ask").compile()

    assert hookline.ask(hookline.load(factory), f"To {EMAIL}").answer == "To [REDACTED_EMAIL]"
    assert not kept_anywhere()


def test_the_key_of_a_hand_built_graphs_model(hookline, provider):
    model = provider.model(api_key="sk-inline-123456789")
    graph = StateGraph(MessagesState).add_node("chat", lambda s: model.invoke(s["messages"]))
    provider.reply(Reply(status=401, error="Bad key sk-inline-123456789"))
    run = hookline.ask(hookline.load(graph.add_edge(START, "chat").compile()), "Hi")
    assert "Bad key [SECRET]" in run.error
    assert not kept_anywhere("sk-inline")
