import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agent_lib.cli import app
from agent_lib.records.errors import HooklineError
from tests.support.collector import Sink

AGENT = """
from langchain.agents.middleware import *
from tests.support.stacks import Adder, build

def reroute(request):
    return request.override(model=Adder(model_name="down", fails=True))

@wrap_model_call
def router(request, handler):
    return handler(reroute(request))

trapped = build(middleware=[ModelFallbackMiddleware(Adder()), ModelRetryMiddleware()])
doubtful = build(middleware=[SummarizationMiddleware(Adder())])
routed = build(middleware=[ModelFallbackMiddleware(Adder()), router])
"""


def command(*args):
    return CliRunner().invoke(app, [*args, "--db", "hookline.db"])


@pytest.fixture(autouse=True)
def _agent_file():
    Path("mine.py").write_text(AGENT)


def test_an_error_exits_with_1_and_its_message_holds_the_fix():
    result = command("check", "--agent", "mine.py:trapped", "--json")
    (finding,) = json.loads(result.stdout)
    assert (result.exit_code, finding["severity"]) == (1, "error")
    assert finding["middleware"] == "ModelRetryMiddleware"
    assert 'on_failure="error"' in finding["message"]


def test_a_warning_or_nothing_exits_with_0():
    doubtful, sound = command("check", "--agent", "mine.py:doubtful"), command("check", "--json")
    assert (doubtful.exit_code, sound.exit_code, json.loads(sound.stdout)) == (0, 0, [])
    assert "Fix: Pass trigger=" in doubtful.stdout
    assert "0 errors and 1 warning" in doubtful.stdout


def test_what_only_a_run_shows_is_found_once_there_is_one():
    assert command("check", "--agent", "mine.py:routed").exit_code == 0
    run = json.loads(command("ask", "Hi", "--agent", "mine.py:routed", "--json").stdout)
    result = command("check", "--agent", "mine.py:routed")
    assert result.exit_code == 1
    assert f"override-defeats-fallback, span 4 of run {run['run_id']}" in result.stdout


def test_checking_and_exporting_a_stored_run_import_no_langchain():
    run = json.loads(command("ask", "Hi", "--agent", "mine.py:routed", "--json").stdout)
    script = """
import sys
from agent_lib import Hookline
with Hookline(db="hookline.db") as hookline:
    print(hookline.checks.of_run(sys.argv[1])[0].code, hookline.usage.report().total.errors)
    hookline.exports.run_json(sys.argv[1])
    hookline.exports.send_otlp(*sys.argv[1:])
print([name for name in sys.modules if name.startswith(("langchain", "langgraph", "pandas"))])
"""
    with Sink() as sink:
        arguments = [sys.executable, "-c", script, run["run_id"], sink.url]
        printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["override-defeats-fallback 1", "[]"]
    assert len(sink.spans) == 6


def test_export_prints_json_that_cannot_steer_a_terminal(hookline):
    text = "你好 \x1b[2J \x9b2J \u202e"
    run = hookline.ask("assistant", text)
    printed = command("export", run.run_id).stdout
    assert json.loads(printed)["messages"][0]["text"] == text
    assert not {"\x1b", "\x9b", "\u202e"} & set(printed)


def test_export_writes_a_private_file_and_overwrites_none(hookline):
    run = hookline.ask("assistant", "Hello")
    assert command("export", run.run_id, "-o", "run.json").exit_code == 0
    assert json.loads(Path("run.json").read_bytes())["run"]["run_id"] == run.run_id
    assert Path("run.json").stat().st_mode & 0o077 == 0
    for path, cause in (("mine.py", "exists already"), ("no/run.json", "cannot be written")):
        error = command("export", run.run_id, "-o", path).exception
        assert isinstance(error, HooklineError)
        assert cause in str(error)
    assert Path("mine.py").read_text() == AGENT


def test_export_sends_stored_runs_once(hookline):
    for thread in "aab":
        hookline.ask("assistant", "Hello", thread_id=thread)
    with Sink() as sink:
        options = ("--otlp", "--endpoint", sink.url, "--json")
        first = json.loads(command("export", "--thread", "a", *options).stdout)
        rest = json.loads(command("export", "--all", *options).stdout)
    assert [(each["runs"], each["skipped"]) for each in (first, rest)] == [(2, 0), (1, 2)]
    assert first["spans"] + rest["spans"] == len(sink.spans)


@pytest.mark.parametrize("args", [(), ("--all",), ("--otlp",), ("id", "--otlp", "--all")])
def test_export_refuses_an_unclear_choice_of_runs(args):
    assert command("export", *args).exit_code == 2
