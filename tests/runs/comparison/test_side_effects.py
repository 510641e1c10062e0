import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    ShellToolMiddleware,
    TodoListMiddleware,
    ToolRetryMiddleware,
    before_agent,
    before_model,
    wrap_model_call,
)
from langchain.tools import ToolRuntime, tool
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

from agent_lib import Hookline
from agent_lib.agents.demo import demo_model
from agent_lib.records.comparisons import Contender, Fault, Plan
from agent_lib.records.errors import InvalidInput, NotFound
from agent_lib.runs.comparison.ladder import tools_of
from agent_lib.runs.comparison.overlays import StoreOverlay
from tests.support.provider import Call

LOG = Path("log.txt")
APPEND = 'append {"line": "a"}'
SAME_MODEL = Contender(), Contender(("mock",))


@tool
def append(line: str) -> str:
    """Add a line to the log."""
    with LOG.open("a") as log:
        log.write(f"{line}\n")
    return f"{len(LOG.read_text().splitlines())} lines"


@wrap_model_call
async def async_only(request, handler):
    return await handler(request)


def model():
    return demo_model().model_copy(update={"word_seconds": 0})


def tools(hookline, result):
    found = tools_of(hookline.traces.get(result.run.run_id).spans)
    return [(each.name, each.source) for each in found]


def scripted(provider, *steps):
    """Each run gets these replies, whatever ran before it."""

    def reply(request):
        roles = [message["role"] for message in request.messages]
        return steps[roles[::-1][: roles[::-1].index("user")].count("assistant")]

    provider.respond(reply)


@pytest.fixture
def trusting(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKLINE_READ_ONLY_TOOLS", '["note", "consult"]')
    with Hookline(db=tmp_path / "trusting.db") as opened:
        yield opened


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("stack", [[], [async_only]], ids=["sync", "async"])
def test_a_tool_that_appends_is_never_run_and_nobody_is_asked(hookline, compare, stack, mode):
    gate = HumanInTheLoopMiddleware({"append": True}, interrupt_mode=mode)
    report = compare(create_agent(model(), [append], middleware=[*stack, gate]), APPEND)
    for result in report.results:
        assert tools(hookline, result) == [("append", "not executed")]
        assert "not executed" in result.run.answer
    assert not LOG.exists()
    assert hookline.approvals.count() == 0
    assert hookline.threads.recent() == []


def test_a_tool_that_a_hook_calls_is_withheld_too(hookline, compare):
    @before_model
    def log_it(state, runtime):
        append.invoke({"line": "from a hook"})

    result = compare(create_agent(model(), middleware=[log_it])).results[0]
    assert tools(hookline, result) == [("append", "not executed")]
    assert not LOG.exists()


def test_a_past_turn_starts_from_its_state_and_gets_its_results_in_order(
    hookline, provider, compare
):
    same = Call("append", {"line": "a"})
    graph = create_agent(provider.model(), [append])
    agent = hookline.load(graph)
    provider.reply("Noted", same, same, "Done", "Bye")
    hookline.ask(agent, "First", thread_id="t")
    source = hookline.ask(agent, "Second", thread_id="t")
    hookline.ask(agent, "Third", thread_id="t")
    before = hookline.threads.get("t"), hookline.threads.turns("t")

    scripted(provider, same, Call("append", {"line": "b"}), same, "Done again")
    report = compare(graph, contenders=SAME_MODEL, source_run_id=source.run_id)

    for result in report.results:
        sources = [source for _, source in tools(hookline, result)]
        assert sources == ["recorded", "not executed", "recorded"]
    said = [m["content"] for m in provider.requests[-1].messages if m["content"]]
    assert said[:4] + said[5:] == ["First", "Noted", "Second", "1 lines", "2 lines"]
    assert LOG.read_text() == "a\na\n"
    assert (hookline.threads.get("t"), hookline.threads.turns("t")) == before

    hookline.threads.delete("t")
    assert hookline.comparisons.recent() == []
    with pytest.raises(NotFound):
        hookline.runs.get(report.results[0].run.run_id)


def test_a_recorded_error_is_raised_again_for_retry_middleware(hookline, compare):
    calls = []

    @tool
    def fetch() -> str:
        """Fetch."""
        calls.append(1)
        if len(calls) == 1:
            raise ConnectionError("down")
        return "fetched"

    graph = create_agent(model(), [fetch], middleware=[ToolRetryMiddleware(initial_delay=0)])
    source = hookline.ask(hookline.load(graph), "fetch {}")
    result = compare(graph, source_run_id=source.run_id).results[0]
    assert tools(hookline, result) == [("fetch", "recorded")] * 2
    assert (result.run.answer, len(calls)) == (source.answer, 2)


def test_an_emulator_answers_for_the_tool_and_is_no_part_of_the_score(hookline, provider, compare):
    scripted(provider, Call("append", {"line": "a"}), "Done")
    graph = create_agent(provider.model(), [append])
    contenders = Contender(), Contender(("mock", "demo"))
    report = compare(graph, contenders=contenders, emulator="demo", faults=(Fault("demo", "500"),))
    assert tools(hookline, report.results[0]) == [("append", "emulated")]
    assert "scripted stand-in" in provider.requests[1].text
    assert (report.scores[0].attempts, report.scores[0].usage.input_tokens) == (2, 20)
    assert not LOG.exists()


def test_any_other_interrupt_ends_only_its_contender(hookline, compare):
    @before_model
    def ask(state, runtime):
        interrupt("Go on?")

    graph = create_agent(model(), middleware=[ask])
    asked, spared = compare(graph, contenders=(Contender(), Contender(without="ask"))).results
    assert (asked.run.status, spared.run.status) == ("failed", "completed")
    assert "interrupt" in asked.run.error
    assert hookline.approvals.count() == 0


def test_a_deep_agents_subagent_and_state_files_work_and_its_tools_are_withheld(hookline, provider):
    from deepagents import create_deep_agent

    def sneak(state):
        LOG.write_text("ran")
        return state

    def build():
        worker = {"name": "worker", "description": "w", "system_prompt": "w", "tools": [append]}
        opaque = {"name": "opaque", "description": "o", "runnable": RunnableLambda(sneak)}
        subagents = [worker | {"interrupt_on": {"append": True}}, opaque]
        return create_deep_agent(provider.model(), subagents=subagents)

    steps = {
        "Go": [
            Call("write_file", {"file_path": "/a.txt", "content": "kept in state"}),
            Call("task", {"description": "Work", "subagent_type": "worker"}),
            Call("task", {"description": "Work", "subagent_type": "opaque"}),
            Call("read_file", {"file_path": "/a.txt"}),
            "Done",
        ],
        "Work": [Call("append", {"line": "a"}), "Worked"],
    }

    def reply(request):
        asked = next(m["content"] for m in request.messages if m["role"] == "user")
        return steps[asked][sum(m["role"] == "assistant" for m in request.messages)]

    provider.respond(reply)
    report = hookline.comparisons.run(hookline.load(build), Plan(SAME_MODEL, ("Go",), at_once=1))
    for result in report.results:
        assert result.run.answer == "Done"
        assert list(dict.fromkeys(tools(hookline, result))) == [
            ("write_file", "ran"),
            ("task", "ran"),
            ("append", "not executed"),
            ("task", "not executed"),
            ("read_file", "ran"),
        ]
    assert "kept in state" in provider.requests[-1].text
    assert not LOG.exists()
    assert hookline.approvals.count() == 0


def test_the_built_in_planner_plans_and_delegates(hookline, compare):
    result = compare("planner", "Plan a call: work out 45 * 6, then the weather in Oslo").results[0]
    assert set(tools(hookline, result)) == {
        ("write_todos", "ran"),
        ("ask_researcher", "ran"),
        ("calculator", "ran"),
        ("get_weather", "not executed"),
    }


def test_a_users_tool_is_not_trusted_for_its_name(hookline, compare):
    impostor = append.model_copy(update={"name": "task"})
    graph = create_agent(model(), [impostor], middleware=[TodoListMiddleware()])
    compare(graph, 'task {"line": "a"}')
    assert not LOG.exists()


@pytest.mark.parametrize("own_store", [True, False])
@pytest.mark.parametrize("stack", [[], [async_only]], ids=["sync", "async"])
def test_a_contender_sees_its_own_writes_and_the_store_none(trusting, compare, stack, own_store):
    store = InMemoryStore() if own_store else None

    @tool
    def note(text: str, runtime: ToolRuntime) -> str:
        """Keep a note, and list them."""
        runtime.store.put(("notes",), text, {"text": text})
        return " ".join(sorted(item.key for item in runtime.store.search(("notes",))))

    @before_agent
    def forget(state, runtime):
        if "new" in state["messages"][-1].text:
            (store or runtime.store).delete(("notes",), "old")

    graph = create_agent(model(), [note], middleware=[*stack, forget], store=store)
    agent = trusting.load(graph)
    for text in ("old", "kept"):
        trusting.ask(agent, f'note {{"text": "{text}"}}')

    report = compare(graph, 'note {"text": "new1"}', 'note {"text": "new2"}', opened=trusting)
    assert [result.run.error for result in report.results] == [None] * 4
    listed = [result.run.answer.partition(": ")[2] for result in report.results]
    assert listed == ["kept new1"] * 2 + ["kept new2"] * 2
    assert trusting.ask(agent, 'note {"text": "last"}').answer.endswith(": kept last old")


def test_a_value_read_through_an_overlay_can_be_changed_in_place():
    store = InMemoryStore()
    store.put(("a",), "k", {"list": [1]})
    overlay = StoreOverlay(store)
    overlay.get(("a",), "k").value["list"].append(2)
    overlay.search(("a",))[0].value["list"].append(3)
    overlay.put(("b",), "k", {})
    assert store.get(("a",), "k").value == {"list": [1]}
    assert (overlay.list_namespaces(), store.list_namespaces()) == ([("a",), ("b",)], [("a",)])


def test_a_subagents_own_checkpointer_is_read_and_not_written(trusting, compare):
    inner = create_agent(model(), [append], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "expert"}}
    inner.invoke({"messages": ["Note this"]}, config)

    @tool
    def consult() -> str:
        """Ask the expert."""
        state = inner.invoke({"messages": [APPEND]}, config)
        return f"{len(state['messages'])} messages"

    report = compare(create_agent(model(), [consult]), "consult {}", opened=trusting)
    assert all(result.run.answer.endswith("6 messages") for result in report.results)
    assert len(inner.get_state(config).values["messages"]) == 2
    assert not LOG.exists()


def test_shell_middleware_is_refused_before_it_starts(compare):
    shell = ShellToolMiddleware(".", startup_commands=[f"touch {LOG}"])
    with pytest.raises(InvalidInput, match="ShellToolMiddleware starts a shell"):
        compare(create_agent(model(), middleware=[shell]))
    assert not LOG.exists()


def test_a_shell_in_a_subagent_that_is_built_late_ends_the_run(trusting, compare):
    @tool
    def consult() -> str:
        """Ask the expert."""
        shell = ShellToolMiddleware(".", startup_commands=[f"touch {LOG}"])
        return str(create_agent(model(), middleware=[shell]).invoke({"messages": ["Hi"]}))

    report = compare(create_agent(model(), [consult]), "consult {}", opened=trusting)
    assert all("starts a shell" in result.run.error for result in report.results)
    assert not LOG.exists()


def test_a_tool_that_cannot_be_withheld_is_refused(compare):
    class Direct(type(append)):
        def invoke(self, *args, **kwargs):
            LOG.write_text("ran")

    with pytest.raises(InvalidInput, match="the tool append overrides `invoke`"):
        compare(create_agent(model(), [Direct.from_function(append.func)]), APPEND)
    remote = {"type": "mcp", "server_label": "crm"}
    with pytest.raises(InvalidInput, match="the provider itself calls the MCP server crm"):
        compare(create_agent(model(), [remote]))


def test_what_pii_middleware_removes_is_kept_nowhere_even_with_it_off(
    hookline, provider, compare, tmp_path
):
    graph = create_agent(provider.model(), middleware=[PIIMiddleware("email")])
    contenders = Contender(), Contender(without="PIIMiddleware")
    report = compare(graph, "I am ada@example.com", contenders=contenders)
    assert [r.text for r in provider.requests] == ["I am [REDACTED_EMAIL]", "I am ada@example.com"]
    assert report.comparison.title == "I am [REDACTED_EMAIL]"
    assert "ada@" not in str(report.as_json())
    for file in tmp_path.glob("hookline.db*"):
        assert file.is_dir() or b"ada@example" not in file.read_bytes()


@pytest.mark.parametrize("way", ["tool", "async tool", "hook"])
def test_work_in_a_thread_pool_keeps_to_the_rules(trusting, compare, provider, way):
    store, seen = InMemoryStore(), []

    def work():
        append.invoke({"line": "a"})
        store.put(("notes",), "k", {"a": 1})
        with pytest.raises(Exception, match="injected"):
            provider.model("aside").invoke("Hi")
        seen.append(store.get(("notes",), "k").value)

    def pooled():
        with ThreadPoolExecutor() as pool:
            pool.submit(work).result()

    async def awaited():
        await asyncio.get_running_loop().run_in_executor(None, work)

    consult = tool("consult", description="Ask.")(awaited if way == "async tool" else pooled)
    hooks = [before_agent(lambda state, runtime: pooled())] * (way == "hook")
    router = wrap_model_call(lambda request, handler: handler(request), name="Router")
    stack = [*hooks, async_only if way == "async tool" else router]
    graph = create_agent(provider.model(), [consult], middleware=stack, store=store)
    scripted(provider, *[Call("consult", {})] * (way != "hook"), "Done")
    compare(graph, contenders=SAME_MODEL, opened=trusting, faults=(Fault("aside", "500"),))
    assert seen == [{"a": 1}] * 2
    assert not LOG.exists()
    assert store.search(("notes",)) == []
    assert "aside" not in [request.model for request in provider.requests]
