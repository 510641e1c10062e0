import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agent_lib.cli import app


def hookline(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False)


def test_json_gives_each_contender_and_its_run(provider, monkeypatch):
    for name, value in provider.env("a").items():
        monkeypatch.setenv(name, value)
    done = hookline("compare", "Hi", "--model", "a", "--model", "a,b", "--fault", "a=429", "--json")
    alone, chain = json.loads(done.stdout)["results"]
    assert done.exit_code == 0
    assert "Making 2 runs" in done.stderr
    assert (alone["contender"], alone["run"]["status"]) == ("a", "failed")
    assert "injected" in alone["run"]["error"]
    assert (chain["contender"], chain["run"]["answer"], chain["model"]) == ("a,b", "Hi", "b")
    assert [request.model for request in provider.requests] == ["b"]


def test_without_also_runs_the_agent_as_it_is_and_the_results_are_saved():
    Path("prompts.csv").write_text("id;Prompt\n1;Say one\n2;Say two\n")
    arguments = "--file prompts.csv --without ModelFallbackMiddleware --fault demo=500:first=1"
    printed = hookline("compare", *arguments.split()).stdout
    assert "Injected into demo: 500 server error on the first 1 call of each run" in printed
    assert "Contender 1 (as it is) leads" in printed
    assert "0% (0 of 2)" in printed.partition("2. without ModelFallbackMiddleware")[2]

    [saved] = json.loads(hookline("comparisons", "list", "--json").stdout)
    reading = (
        "import sys; from agent_lib.cli import app; app(standalone_mode=False); "
        "assert 'langchain_core' not in sys.modules"
    )
    command = [sys.executable, "-c", reading, "comparisons", "show", saved["id"], "--csv", "o.csv"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == printed
    assert len(Path("o.csv").read_text().splitlines()) == 5
    hookline("comparisons", "delete", saved["id"])
    assert json.loads(hookline("comparisons", "list", "--json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Hi", "give contenders"),
        ("--model demo", "give one of TEXT"),
        ("Hi --model demo,", "name is empty"),
        ("Hi --model demo --fault demo", "is not MODEL=KIND"),
        ("Hi --model demo --fault demo=429:often", "is not MODEL=KIND"),
        ("Hi --model demo --fault demo=418", "There is no fault '418'. Use 429"),
        ("Hi --model demo --fault demo=429:rate=30", "must be from 0 to 1"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, message):
    done = hookline("compare", *arguments.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
