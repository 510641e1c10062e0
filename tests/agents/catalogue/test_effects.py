"""Every entry takes effect, the trace credits it, and its exported script does the same."""

import json
import runpy
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agent_lib.agents.catalogue import CATALOGUE
from tests.support import mcp_server
from tests.support.open_meteo import OpenMeteoServer
from tests.support.provider import Reply
from tests.support.specs import (
    changes_of,
    configured,
    decide,
    follow_script,
    last_request,
    saved,
    spans_of,
)


@dataclass
class Case:
    options: dict
    prompts: list[str]
    credit: tuple[str, str]
    """A middleware and the kind of change that it makes, or "tool" and a tool that it adds."""
    answer: str = ""
    sent: str = ""
    """In the model's last request."""
    unsent: str = "\0"
    tools: list[str] = field(default_factory=lambda: ["calculator"])
    failures: int = 0
    """How many requests to the main model, or to the weather service, fail first."""


SUM, NOTES = "What is 6 * 7?", ["Note the apple", "Note the pear", "Note the plum"]
WEATHER = {"tools": ["get_weather"], "failures": 1}
CASES = {
    "input_guard": Case(
        {"phrases": ["the apple"]}, NOTES[1::-1], ("InputGuard", "jump"), "can't help"
    ),
    "pii": Case(
        {},
        ["我的邮箱是ada@example.com谢谢"],
        ("PIIMiddleware[email]", "messages_rewritten"),
        sent="是[REDACTED_EMAIL]谢",
        unsent="ada@",
    ),
    "output_filter": Case(
        {"phrases": ["plum"]}, ["Say a plum"], ("OutputFilter", "messages_rewritten"), "withheld"
    ),
    "human_in_the_loop": Case(
        {"tools": ["calculator"]},
        [SUM],
        ("HumanInTheLoopMiddleware", "messages_added"),
        "You rejected",
        unsent='"42"',
    ),
    "model_call_limit": Case({"run_limit": 1}, [SUM], ("ModelCallLimitMiddleware", "jump"), "1/1"),
    "tool_call_limit": Case(
        {"run_limit": 1}, ["1 + 1 and 2 + 2"], ("ToolCallLimitMiddleware", "jump"), "2/1"
    ),
    "summarization": Case(
        {"trigger_messages": 5, "keep": 1},
        NOTES,
        ("SummarizationMiddleware", "messages_removed"),
        sent="summary of the conversation",
        unsent="Noted",
    ),
    "delete_messages": Case(
        {"keep": 3}, NOTES, ("DeleteMessages", "messages_removed"), sent="pear", unsent="apple"
    ),
    "trim_messages": Case(
        {"keep": 3}, NOTES, ("TrimMessages", "messages_removed"), sent="pear", unsent="apple"
    ),
    "context_editing": Case(
        {"trigger": 1, "keep": 1},
        [SUM, "And 2 * 2?"],
        ("ContextEditingMiddleware", "messages_rewritten"),
        sent="[cleared]",
    ),
    "dynamic_prompt": Case(
        {"template": "Tier {tier}, {message_count} sent"},
        ["Hi"],
        ("DynamicPrompt", "system_prompt"),
        sent="Tier pro, 1 sent",
    ),
    "todo_list": Case(
        {}, ["Plan: work out 6 * 7"], ("TodoListMiddleware", "system_prompt"), sent="completed"
    ),
    "file_search": Case({}, ["Search the files for quince"], ("tool", "grep_search"), "fruit.txt"),
    "filesystem": Case(
        {"backend": "workspace", "read_only": True},
        ['read_file {"file_path": "/fruit.txt"}'],
        ("tool", "read_file"),
        "quince",
    ),
    "subagent": Case(
        {"tools": ["calculator"]}, [f"Delegate: {SUM}"], ("tool", "ask_researcher"), "42", tools=[]
    ),
    "deep_subagent": Case(
        {"tools": ["calculator"]},
        [f"Delegate: {SUM}"],
        ("SubAgentMiddleware", "system_prompt"),
        "42",
        tools=[],
    ),
    "mcp": Case(
        {"server": "loud", "needs_approval": False},
        ['shout {"text": "hi"}'],
        ("tool", "shout"),
        "HI",
    ),
    "route_by_context": Case(
        {"field": "tier", "equals": "PRO", "model": "other"},
        ["Hi"],
        ("RouteByContext[tier=PRO]", "model"),
        "The other model",
    ),
    "route_by_length": Case(
        {"longer_than": 2, "model": "other"}, NOTES[:2], ("RouteByLength[2]", "model"), "The other"
    ),
    "model_fallback": Case(
        {"models": ["other"]}, ["Hi"], ("ModelFallbackMiddleware", "model"), "The other", failures=1
    ),
    "model_retry": Case(
        {"initial_delay": 0}, ["Say yes"], ("ModelRetryMiddleware", "repeated"), "yes", failures=2
    ),
    "tool_selector": Case(
        {"model": "picker"},
        [SUM],
        ("LLMToolSelectorMiddleware", "tools"),
        "42",
        unsent="current_time",
        tools=["calculator", "current_time"],
    ),
    "tool_audit": Case({}, ["1 + 1 and 2 + 2"], ("ToolAudit", "state"), "4"),
    "tool_error": Case(
        {"message": "{tool} broke: {kind}"},
        ["Weather in Oslo"],
        ("ToolErrorMiddleware", "caught"),
        "get_weather broke: WeatherUnavailable",
        **WEATHER,
    ),
    "tool_retry": Case(
        {"initial_delay": 0},
        ["Weather in Oslo"],
        ("ToolRetryMiddleware", "repeated"),
        "-3.5 °C",
        **WEATHER,
    ),
    "tool_emulator": Case({}, [SUM], ("LLMToolEmulator", "skipped"), "stand-in", unsent='"42"'),
}


@pytest.fixture
def weather():
    with OpenMeteoServer() as server:
        yield server


@pytest.fixture
def hookline(provider, weather):
    provider.respond(follow_script)
    provider.respond(lambda _: "The other model answers.", model="other")
    provider.respond(lambda _: '{"tools": ["calculator"]}', model="picker")
    Path("files").mkdir()
    Path("files/fruit.txt").write_text("quince")
    toml = f"""
        workspace = "files"
        {weather.toml}
        models = {{other = {{}}, picker = {{}}}}
        [mcp_servers.loud]
        command = {json.dumps(sys.executable)}
        args = [{json.dumps(mcp_server.__file__)}]
        env = {{TOKEN = "kept-out-of-scripts"}}
    """
    with configured(toml, **provider.env("main")) as opened:
        yield opened


def test_every_entry_has_a_case():
    assert {*CASES, "anthropic_prompt_caching"} == set(CATALOGUE)


@pytest.mark.parametrize("kind", CASES)
def test_entry(kind, hookline, provider, weather):
    case = CASES[kind]
    agent = saved(
        hookline, {"type": kind, **case.options}, tools=case.tools, context={"tier": "pro"}
    )

    def prepare():
        provider.requests.clear()
        if "get_weather" in case.tools:
            weather.outages = case.failures
        else:
            provider.reply(*[Reply(status=500)] * case.failures, model="main")

    def bodies():
        unstreamed = ("stream", "stream_options")
        return [{k: v for k, v in r.body.items() if k not in unstreamed} for r in provider.requests]

    prepare()
    for prompt in case.prompts:
        run = hookline.ask(agent, prompt, thread_id="t")
        if run.status == "paused":
            run = decide(hookline, run, "reject")
    sent = bodies()

    assert run.status == "completed", run.error
    assert case.answer in run.answer
    assert case.sent in json.dumps(sent[-1], ensure_ascii=False)
    assert case.unsent not in json.dumps(sent[-1], ensure_ascii=False)
    name, change = case.credit
    if name == "tool":
        assert change in [span.name for span in spans_of(hookline, run, "tool")]
    else:
        assert change in changes_of(hookline, run, name)

    prepare()
    Path("exported.py").write_text(script := hookline.agents.export("trial"))
    _converse(runpy.run_path("exported.py"), case.prompts)

    assert bodies() == sent
    assert "test-key" not in script
    assert "kept-out-of-scripts" not in script


def _converse(script, prompts):
    if "asyncio" in script:
        from agent_lib.agents.loop import submit

        submit(script["main"](*prompts)).result()
        return
    graph = script["agent"].copy({"checkpointer": InMemorySaver()})
    config = {"configurable": {"thread_id": "1"}}
    for prompt in prompts:
        if "__interrupt__" in graph.invoke({"messages": [("user", prompt)]}, config, context={}):
            graph.invoke(Command(resume={"decisions": [{"type": "reject"}]}), config, context={})


def test_prompt_caching_marks_a_request_to_anthropic(provider):
    # The loopback server does not speak Anthropic's protocol, so the request is read off the trace.
    toml = f'[models.claude]\nmodel = "anthropic:claude-sonnet-4-5"\nbase_url = "{provider.url}"'
    with configured(toml) as hookline:
        entry = {"type": "anthropic_prompt_caching", "ttl": "1h"}
        run = hookline.ask(saved(hookline, entry, system_prompt="Be brief."), "Hi")

        changes = changes_of(hookline, run, "AnthropicPromptCachingMiddleware")
        assert "1h" in str(changes["settings"].after)
        assert "cache_control" in str(last_request(hookline, run))
        Path("exported.py").write_text(hookline.agents.export("trial"))
        assert runpy.run_path("exported.py")["agent"].builder.nodes.keys() == {"model"}
