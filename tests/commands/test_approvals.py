import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from agent_lib.cli import app
from agent_lib.records.errors import AlreadyDecided
from tests.guarantees.processes import Process, asker
from tests.support.gated import STAGED, Gated


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider, ending=STAGED)


@pytest.fixture
def command(gated, db):
    def run(*words, status=0):
        words = ["approvals", *words, "--agent", gated.target, "--db", db]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    return run


def test_decisions_and_their_history(hookline, gated, command):
    assert "Nothing has been decided" in command("history")
    run = hookline.ask(hookline.load(gated.target), "send a; send b; send c; send \x1b[2J")
    a, b, c, d = (each["id"] for each in json.loads(command("list", "--json")))
    assert "\x1b" not in command("list")
    command("approve", a)
    command("edit", b, "--args", '{"to": "z"}')
    command("respond", c, "--message", "Sent by hand.")
    done = json.loads(command("reject", d, "--message", "Not that.", "--json"))
    assert (done["run_id"], done["status"]) == (run.run_id, "completed")
    assert sorted(gated.ran) == ["send a", "send z"]
    with pytest.raises(AlreadyDecided):
        command("approve", d)

    table = command("history", "--limit", "3")
    assert '{"to": "b"} → {"to": "z"}' in table
    assert a not in table and "older ones" in table and "\x1b" not in table
    [found] = json.loads(command("history", "--search", "hand", "--json"))
    assert (found["id"], found["verdict"]["decision"]) == (c, "respond")
    assert len(command("history", "--csv").splitlines()) == 5
    command("history", "--csv", "--json", status=2)


def test_a_question_takes_a_json_value(hookline, gated, command):
    [approval] = hookline.ask(hookline.load(gated.target), "consult a").approvals
    command("respond", approval.id, status=2)
    command("respond", approval.id, "--value", "nope", status=2)
    command("respond", approval.id, "--value", "false")
    assert gated.executions == [("consult", {"to": "a", "reply": False})]


def test_approving_again_after_a_crash_carries_the_decision_out(gated, db, command):
    with Process(asker, db, gated.target, "send a", "before send") as process:
        while process.receive()[0] != "held":
            pass
    [approval] = json.loads(command("history", "--json"))
    assert f"hookline resume {approval['run_id']}" in command("list")
    assert "Done: sent to a" in command("approve", approval["id"])
    assert gated.ran == ["send a"]


def test_reading_imports_no_langchain(hookline, db):
    script = f"""
import sys
from agent_lib.cli import app
for name in ("list", "history"):
    app(["approvals", name, "--db", {db!r}], standalone_mode=False)
assert not [name for name in sys.modules if name.startswith(("langchain", "langgraph"))]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
