"""The commands of the public interface, as a script would use them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from agent_lib import cli
from tests.support.dashboard import HOOKLINE
from tests.support.gated import Gated
from tests.support.provider import Reply


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["hookline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        assert "Traceback" not in printed.err
        if status and "--json" not in arguments:
            return printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_the_agent_can_be_named_in_dotenv(command):
    Path(".env").write_text("HOOKLINE_AGENT=planner\n")
    assert command("ask", "Hello", "--json")["agent"] == "planner"


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider)


def test_ask_trace_and_threads(command, provider, monkeypatch):
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    run = command("ask", "你好", "--thread", "t1", "--json")
    assert (run["thread_id"], run["status"], run["answer"]) == ("t1", "completed", "你好")
    assert (run["error"], run["approvals"]) == (None, [])
    assert (run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == (10, 5)
    assert Path(".hookline/hookline.db").exists()

    trace = command("trace", run["run_id"], "--json")
    assert trace["run"] == run
    assert {"id", "parent_id", "kind", "name", "hook", "status", "changes"} <= set(
        trace["spans"][0]
    )
    assert "model mock" in command("trace", run["run_id"])

    shown = command("threads", "show", "t1", "--json")["messages"]
    assert [(m["role"], m["text"]) for m in shown] == [("user", "你好"), ("assistant", "你好")]
    assert [thread["id"] for thread in command("threads", "list", "--json")] == ["t1"]
    command("threads", "delete", "t1")
    assert "no thread 't1'" in command("threads", "show", "t1", status=1)
    assert "no run" in command("trace", run["run_id"], status=1)


@pytest.mark.parametrize(
    ("decision", "ran", "answer"),
    [
        (["approve"], ["send a"], "sent to a"),
        (["edit", "--args", '{"to": "b"}'], ["send b"], "sent to b"),
        (["reject", "--message", "Too late"], [], "Too late"),
        (["respond", "--message", "By hand"], [], "By hand"),
    ],
)
def test_each_decision(command, gated, decision, ran, answer):
    paused = command("ask", "send a", "--agent", gated.target, "--json")
    [approval] = command("approvals", "list", "--json")
    assert (paused["status"], paused["approvals"]) == ("paused", [approval])
    assert (approval["tool"], approval["args"]) == ("send", {"to": "a"})
    assert approval["allowed_decisions"] == ["approve", "edit", "reject", "respond"]
    decide = ["approvals", decision[0], approval["id"], *decision[1:]]
    assert "--agent" in command(*decide, status=1)
    run = command(*decide, "--agent", gated.target, "--json")
    assert (run["run_id"], run["status"], gated.ran) == (paused["run_id"], "completed", ran)
    assert answer in run["answer"]
    assert "already decided" in command(*decide, "--agent", gated.target, status=1)


def test_a_pause_prints_commands_that_work(command, gated):
    printed = command("ask", "send a", "--agent", gated.target, "--db", "my.db", "--thread", "t")
    refusal = command(
        "ask", "Hi", "--agent", gated.target, "--db", "my.db", "--thread", "t", status=1
    )
    assert "--reject-pending" in refusal
    [line] = [line for line in printed.splitlines() if "approvals approve" in line]
    assert "Done: sent to a" in command(*line.split()[1:])


def test_exit_statuses(command, gated, provider):
    provider.reply(Reply(status=401, usage=None))
    failed = command("ask", "Hi", "--agent", gated.target, "--json", status=1)
    assert (failed["status"], failed["usage"]["input_tokens"]) == ("failed", None)
    assert "not valid JSON" in command("ask", "Hi", "--context", "{", status=2)
    assert "Missing argument" in command("ask", status=2)
    assert "missing.py" in command("ask", "Hi", "--agent", "missing.py:graph", status=1)


def test_text_cannot_steer_the_terminal_or_spoil_the_json(command, tmp_path, provider):
    noisy = Gated(tmp_path, provider, ending="print('loading')\ngraph = create_agent(model)")
    text = "[bold]a[/bold] :smile: \x1b]0;title\x07"
    assert command("ask", text, "--agent", noisy.target, "--json")["answer"] == f"Done: {text}"
    for printed in (command("ask", text, "--agent", noisy.target), command("threads", "list")):
        assert r"[bold]a[/bold] :smile: \x1b]0;title\x07" in printed


def test_commands_that_only_read_never_import_langchain(command, gated):
    run = command("ask", "send a", "--agent", gated.target, "--json")
    script = f"""
import sys
from agent_lib.cli import app
assert not {{"sqlalchemy", "pydantic", "streamlit"}} & set(sys.modules)
for line in ["approvals list", "threads list", "threads show {run["thread_id"]}",
             "trace {run["run_id"]}", "trace {run["run_id"]} --json", "stop {run["run_id"]}"]:
    app(line.split(), standalone_mode=False)
assert not [name for name in sys.modules if name.startswith(("langchain", "langgraph", "pandas"))]
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_installed_command_reads_a_message_from_stdin():
    command = [HOOKLINE, "ask", "-", "--db", "memory"]
    done = subprocess.run(command, input="What is 6 * 7?", capture_output=True, text=True)
    assert "42" in done.stdout
    assert "scripted" in done.stdout
