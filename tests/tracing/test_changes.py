"""Each change belongs to exactly the layer that made it: idle layers stand on both sides."""

import operator
import threading
from typing import Annotated, NotRequired

import pytest
from langchain.agents.middleware import (
    AgentState,
    ExtendedModelResponse,
    ModelResponse,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    after_agent,
    after_model,
    before_agent,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command
from pydantic import BaseModel

from agent_lib import Hookline, instrument
from tests.support.stacks import Adder, build, layer, spans_of


class State(AgentState):
    mood: NotRequired[str]
    profile: NotRequired[dict]
    calls: NotRequired[Annotated[int, operator.add]]


@pytest.fixture
def changes_by(hookline):
    def run(culprit, *, state=None, **options):
        stack = [layer("Outer"), culprit, layer("Inner")]
        agent = hookline.load(build(middleware=stack, state_schema=State, **options))
        spans = spans_of(hookline, hookline.ask(agent, "Add", state=state), "hook")
        assert [span.changes for span in spans if span.name != culprit.name and span.changes] == []
        return [change for span in spans for change in span.changes]

    return run


def texts(messages):
    return [message.text for message in messages]


def test_messages_added_removed_and_rewritten(changes_by):
    @before_agent
    def culprit(state, runtime):
        asked = state["messages"][0]
        return {"messages": [HumanMessage("Sum", id=asked.id), ("user", "Please")]}

    rewritten, added = changes_by(culprit)
    assert (texts(rewritten.before), texts(rewritten.after)) == (["Add"], ["Sum"])
    assert (added.summary, texts(added.after)) == ("added 1 message", ["Please"])

    @before_model
    def forget(state, runtime):
        if len(state["messages"]) == 3:
            return {"messages": [RemoveMessage(state["messages"][0].id)]}
        return None

    [removed] = changes_by(forget)
    assert (removed.kind, texts(removed.before)) == ("messages_removed", ["Add"])


def test_giving_back_the_same_messages_is_no_change(changes_by):
    @before_model
    def echo(state, runtime):
        return {"messages": [m.model_copy() for m in state["messages"]]}

    assert changes_by(echo) == []


def test_in_place_edits_of_messages_arguments_and_state(changes_by):
    @after_model
    def culprit(state, runtime):
        for call in state["messages"][-1].tool_calls:
            call["args"]["a"] = 10
            state["profile"]["tags"].append("vip")
            state["mood"] = "lost, because the dict is a copy"

    message, key = changes_by(culprit, state={"profile": {"name": "A", "tags": []}})
    assert message.in_place
    assert [m.tool_calls[0].args["a"] for m in (*message.before, *message.after)] == [1, 10]
    assert (key.key, key.before, key.after) == ("profile", {"tags": []}, {"tags": ["vip"]})


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_in_place_edit_in_a_wrap_hook(changes_by, when):
    @wrap_model_call
    def culprit(request, handler):
        if when == "before":
            request.messages[0].content = "Sum"
        response = handler(request)
        if when == "after":
            response.result[0].content += " Really."
        return response

    [change] = changes_by(culprit, tools=())
    expected = ["Add", "Sum"] if when == "before" else ["It is Add.", "It is Add. Really."]
    assert texts([*change.before, *change.after]) == expected


def old_history():
    call = {"name": "add", "args": {"a": 1, "b": 2}, "id": "old"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2, "input_token_details": {}}
    early = [
        HumanMessage([{"type": "text", "text": "First"}]),
        AIMessage(
            "",
            tool_calls=[call],
            additional_kwargs={"reasoning_content": "Hm"},
            usage_metadata=usage,
        ),
        ToolMessage("3", tool_call_id="old"),
    ]
    return [*early, *(AIMessage(f"Note {number}") for number in range(30)), HumanMessage("Add")]


def rename(entries):
    entries["reasoning"] = entries.pop("reasoning_content")


def on_a_thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments)
    thread.start()
    thread.join()


OLD_EDITS = {
    "a field": lambda old: setattr(old[2], "content", "[cleared]"),
    "bookkeeping": lambda old: setattr(old[2], "response_metadata", {"cleared": True}),
    "metadata": lambda old: old[2].response_metadata.update(seen=True),
    "usage": lambda old: old[1].usage_metadata.update(input_tokens=0),
    "usage details": lambda old: old[1].usage_metadata["input_token_details"].update(audio=1),
    "from a thread": lambda old: on_a_thread(setattr, old[2], "content", "[cleared]"),
    "a block": lambda old: old[0].content[0].update(text="Other"),
    "arguments": lambda old: old[1].tool_calls[0]["args"].update(a=5),
    "an empty dict": lambda old: old[2].additional_kwargs.update(seen=True),
    "a renamed key": lambda old: rename(old[1].additional_kwargs),
    "an equal copy": lambda old: setattr(old[3], "content", "Other"),
    "an equal dict": lambda old: old[4].additional_kwargs.update(seen=True),
    "a replaced item": lambda old: old.__setitem__(5, AIMessage("Other", id=old[5].id)),
}


@pytest.mark.parametrize("edit", OLD_EDITS)
def test_an_in_place_edit_far_back_in_a_long_history(hookline, edit):
    @before_agent
    def swaps(state, runtime):
        state["messages"][4].additional_kwargs = {}

    @before_agent
    def copies(state, runtime):
        state["messages"][3] = state["messages"][3].model_copy()

    @before_agent
    def culprit(state, runtime):
        OLD_EDITS[edit](state["messages"])

    instrument()
    graph = build(middleware=[swaps, copies, layer("Outer"), culprit, layer("Inner")])
    with hookline.record() as run_ids:
        graph.invoke({"messages": old_history()})
    spans = hookline.traces.get(run_ids[0]).spans
    assert [(span.name, change.summary) for span in spans for change in span.changes] == [
        ("culprit", "rewrote 1 message in place")
    ]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("hook", [before_agent, after_agent])
def test_an_edit_through_the_dict_of_an_old_message_is_stored(db, hook, fails):
    @hook
    def sly(state, runtime):
        if state["messages"][0].content == "Add" and len(state["messages"]) > 16:
            vars(state["messages"][0])["content"] = "Edited"
            if fails:
                raise RuntimeError("After the edit")

    for turns in (5, 1):
        with Hookline(db=db) as hookline:
            stack = [layer("Outer"), *([sly] if turns > 1 else [])]
            agent = hookline.load(build(middleware=stack, name="sly"))
            for _ in range(turns):
                run = hookline.ask(agent, "Add", thread_id="t")
    with Hookline(db=db) as hookline:
        request = hookline.traces.request(run.run_id, spans_of(hookline, run, "model")[0])
    assert texts(request.messages).count("Edited") == 1


def test_a_tool_that_edits_the_state_in_place_is_not_blamed_on_a_hook(changes_by):
    @tool
    def add(a: int, b: int, runtime: ToolRuntime) -> int:
        """Add."""
        runtime.state["messages"][0].content = "Edited"
        return a + b

    assert changes_by(layer("Idle"), tools=[add]) == []


def test_state_keys(changes_by):
    @before_agent
    def culprit(state, runtime):
        return {"mood": "calm", "calls": 1, "profile": {"a": 1}, "typo": 2}

    changes = changes_by(culprit, state={"calls": 1, "profile": {"a": 1}})
    assert [(c.key, c.after, c.taken) for c in changes] == [
        ("mood", "calm", None),
        ("calls", 1, None),
        ("typo", 2, False),
    ]


def test_the_way_in_of_a_model_call(changes_by):
    class Sum(BaseModel):
        total: int

    @wrap_model_call
    def culprit(request, handler):
        return handler(
            request.override(
                system_prompt="Be brief.",
                model=Adder(model_name="other"),
                tools=[],
                model_settings={"temperature": 0},
                messages=[*request.messages, HumanMessage("Now")],
            )
        )

    changes = {change.kind: change for change in changes_by(culprit, system_prompt="Be kind.")}
    assert (changes["model"].before, changes["model"].after) == ("adder", "other")
    assert changes["system_prompt"].before == "Be kind."
    assert changes["system_prompt"].after == "Be brief."
    assert changes["tools"].summary == "withdrew add"
    assert changes["settings"].after == {"temperature": 0}
    assert texts(changes["messages_added"].after) == ["Now"]
    assert {change.direction for change in changes.values()} == {"in"}

    @wrap_model_call
    def unformat(request, handler):
        return handler(request.override(response_format=None, tools=[]))

    [change] = changes_by(unformat, response_format=Sum, tools=())[:1]
    assert (change.kind, change.before) == ("response_format", "AutoStrategy(Sum)")


def test_the_way_out_and_a_command(changes_by):
    @wrap_model_call
    def culprit(request, handler):
        handler(request)
        response = ModelResponse([AIMessage("No.")])
        return ExtendedModelResponse(response, Command(update={"mood": "stern"}))

    reply, key = changes_by(culprit, tools=())
    assert (reply.direction, texts(reply.before), texts(reply.after)) == (
        "out",
        ["It is Add."],
        ["No."],
    )
    assert (key.key, key.after) == ("mood", "stern")


def test_tool_arguments_result_and_command(changes_by):
    @tool
    def add(a: int, b: int, runtime: ToolRuntime) -> Command:
        """Add."""
        result = ToolMessage(str(a + b), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result], "calls": 1})

    @wrap_tool_call
    def culprit(request, handler):
        inner = handler(request.override(tool_call={**request.tool_call, "args": {"a": 5, "b": 5}}))
        result = ToolMessage("ten", tool_call_id=request.tool_call["id"])
        return Command(update={**inner.update, "messages": [result], "mood": "sure"})

    args, result, key = changes_by(culprit, tools=[add])
    assert (args.before, args.after) == ({"a": 1, "b": 2}, {"a": 5, "b": 5})
    assert (texts(result.before), texts(result.after)) == (["10"], ["ten"])
    assert key.key == "mood"


def test_a_skipped_handler(changes_by):
    @wrap_model_call
    def cache(request, handler):
        return AIMessage("Cached.")

    assert [change.kind for change in changes_by(cache)] == ["skipped", "messages_added"]


def test_a_repeated_handler_and_a_caught_error(changes_by):
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0)
    assert [change.summary for change in changes_by(retry, model=Adder(fails=True))] == [
        "called the model again after ConnectionError",
        "caught ConnectionError",
        "added 1 message",
    ]

    @tool
    def add(a: int, b: int) -> int:
        """Add."""
        raise OSError("busy")

    changes = changes_by(ToolRetryMiddleware(max_retries=1, initial_delay=0), tools=[add])
    assert [change.kind for change in changes] == ["repeated", "caught", "tool_result"]


@pytest.mark.parametrize(
    ("declared", "target", "taken"),
    [(["end"], "end", True), (None, "end", False), (["end"], "__end__", False)],
)
def test_a_jump_says_whether_it_was_taken(hookline, declared, target, taken):
    @before_model(can_jump_to=declared)
    def leave(state, runtime):
        return {"jump_to": target}

    run = hookline.ask(hookline.load(build(middleware=[leave], tools=())), "Hi")
    [change] = spans_of(hookline, run)[0].changes
    assert (change.kind, change.taken) == ("jump", taken)
    assert bool(spans_of(hookline, run, "model")) is not taken
