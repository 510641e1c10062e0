import sys

import pytest

from agent_lib.records.errors import InvalidInput, LoadError
from tests.support import mcp_server
from tests.support.specs import configured


def one(kind, **options):
    return {"middleware": [{"type": kind, **options}]}


def shaped(**schema):
    return {"response_format": {"schema": schema}}


@pytest.mark.parametrize(
    ("spec", "fragments"),
    [
        ({"modle": "demo"}, ["'modle'", "model, system_prompt, tools"]),
        ({"model": "gpt"}, ["model: 'gpt'", "demo, demo-backup"]),
        ({"tools": ["shell"]}, ["tools: 'shell'", "calculator, current_time"]),
        ({"tools": "calculator"}, ["tools: ", "list"]),
        ({"middleware": [3]}, ["middleware[1]: ", "table"]),
        ({"middleware": [{}]}, ["middleware[1]: type is missing", "summarization"]),
        (one("shell"), ["middleware[1]: 'shell'", "model_fallback, model_retry"]),
        (one("pii", strategy="hide"), ["middleware[1].strategy", "'mask', 'hash' or 'block'"]),
        (one("pii", pii_type="phone"), ["'phone' needs a pattern", "email, credit_card"]),
        (one("pii", pattern="("), ["pattern is not a regular expression"]),
        (one("pii", pattern="a*"), ["pattern matches empty text"]),
        (one("file_search", root_path="/"), ["'root_path'", "use_ripgrep"]),
        (one("mcp", server="x"), ["server: 'x'", "there are none"]),
        (one("summarization"), ["trigger_messages, trigger_tokens or trigger_fraction"]),
        (one("summarization", trigger_messages=4), ["keep must be less than trigger_messages"]),
        (one("summarization", trigger_tokens=9, summary_prompt="{x}"), ["must hold {messages}"]),
        (one("model_call_limit"), ["run_limit, thread_limit"]),
        (one("model_retry", on_failure="raise"), ["on_failure", "'error' or 'continue'"]),
        (one("input_guard", phrases=[" "]), ["phrases[1]", "blank"]),
        (one("dynamic_prompt", template="{tire}"), ["template: {tire}", "user_id, message_count"]),
        (
            one("human_in_the_loop", tools=["calculater"]) | {"tools": ["calculator"]},
            ["middleware[1].tools: 'calculater'", ": calculator"],
        ),
        (
            one("tool_retry", tools=["write_file"]) | {"tools": ["write_file", "read_file"]},
            ["'write_file' needs approval", "retried: read_file"],
        ),
        (one("filesystem") | {"tools": ["read_file"]}, ["adds read_file"]),
        ({"middleware": ["pii", "pii"]}, ["middleware[2].type", "PIIMiddleware[email]"]),
        ({"context": {"a-b": 1}}, ["context: 'a-b'"]),
        ({"context": {"a": []}}, ["context: a must be text"]),
        ({"context": "{"}, ["context: this is not valid JSON"]),
        (shaped(type="array"), ["response_format.schema", '"type": "object"']),
        (shaped(type="object", required="a"), ["response_format.schema: at $.required"]),
        (shaped(type="object", properties={"a": {"$ref": "other.json"}}), ["not a part of this"]),
    ],
)
def test_a_bad_spec_names_the_field_and_the_valid_values(hookline, spec, fragments):
    with pytest.raises(InvalidInput) as refusal:
        hookline.agents.save("trial", spec)

    assert [fragment for fragment in fragments if fragment not in str(refusal.value)] == []
    assert "trial" not in hookline.agents.names()


def test_a_bad_table_names_its_file_and_spares_other_agents():
    with configured('[[agents.mine.middleware]]\ntype = "pii"\nstrategy = "x"') as hookline:
        with pytest.raises(InvalidInput, match=r"hookline.toml: agents.mine.middleware\[1\].strat"):
            hookline.load("mine")
        assert hookline.ask("assistant", "Say yes").answer == "yes"


def test_a_fraction_needs_a_known_context_size(provider):
    with (
        configured(**provider.env()) as hookline,
        pytest.raises(InvalidInput, match="context_size"),
    ):
        hookline.agents.save("trial", one("summarization", trigger_fraction=0.5))


def test_a_missing_extra_says_how_to_install_it(hookline, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepagents", None)

    with pytest.raises(InvalidInput, match=r"pip install '\.\[deepagents\]'"):
        hookline.agents.save("trial", one("filesystem"))
    assert hookline.load("planner").name == "planner"


def test_an_mcp_program_needs_no_args(tmp_path):
    program = tmp_path / "server"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{mcp_server.__file__}"')
    program.chmod(0o700)
    with configured(f'[mcp_servers.bare]\ncommand = "{program}"') as hookline:
        hookline.agents.save("trial", one("mcp", server="bare"))
        stack = hookline.load("trial").blueprint.middleware
    assert "shout" in [tool.name for each in stack for tool in getattr(each, "tools", ())]


def test_an_mcp_server_that_does_not_start_is_named():
    toml = '[mcp_servers.gone]\ncommand = "./no-such-program"\nargs = []'
    with configured(toml) as hookline, pytest.raises(LoadError, match="MCP server 'gone'"):
        hookline.agents.save("trial", one("mcp", server="gone"))
