import subprocess
import sys
from pathlib import Path

import pytest

from agent_lib.records.errors import InvalidInput
from tests.support.specs import configured, decide, saved


def prompt_of(hookline, name):
    return hookline.agents.get(name).blueprint.arguments.get("system_prompt")


def test_a_paused_run_resumes_on_its_own_version_after_a_save_and_a_restart():
    with configured() as hookline:
        run = hookline.ask(saved(hookline, tools=["write_file"]), 'Save "x" to a.txt')
        assert saved(hookline, tools=[]).version != run.code_version
    with configured() as hookline:
        assert "Wrote 1 byte" in decide(hookline, run, "approve").answer


def test_the_version_follows_the_configuration_of_the_models_in_use(provider):
    def version(main=0, spare=0, unused=0):
        temperatures = {"main": main, "spare": spare, "unused": unused}
        toml = "".join(f"[models.{name}]\ntemperature = {t}\n" for name, t in temperatures.items())
        with configured(toml, **provider.env("main")) as hookline:
            return saved(hookline, {"type": "model_fallback", "models": ["spare"]}).version

    assert version() == version(unused=1)
    assert len({version(), version(main=1), version(spare=1)}) == 3


def test_the_latest_edit_wins_whether_in_the_page_or_in_the_file():
    with configured('[agents.mine]\nsystem_prompt = "file"') as hookline:
        hookline.agents.save("mine", {"system_prompt": "page"})
        assert prompt_of(hookline, "mine") == "page"
    with configured('[agents.mine]\nsystem_prompt = "file, edited"') as hookline:
        assert prompt_of(hookline, "mine") == "file, edited"
        assert [v.source for v in hookline.agents.versions("mine")] == ["hookline.toml", "saved"]


@pytest.mark.both_databases
def test_deleting_saved_versions_restores_a_built_in_agent(hookline):
    original = hookline.agents.get("assistant")
    hookline.agents.save("assistant", {"system_prompt": "Mine"})
    assert hookline._services.registry.previous("assistant") is original

    hookline.agents.delete("assistant")
    assert hookline.agents.get("assistant") is original


@pytest.mark.parametrize("name", ["", "a b", "agent.py:graph", "../x", "x" * 51, "assistant"])
def test_a_new_agent_needs_a_free_name_that_cannot_be_taken_for_code(hookline, name):
    with pytest.raises(InvalidInput, match="name: "):
        hookline.agents.save(name, {}, new=True)


def test_an_exported_script_runs_by_itself_and_asks_for_approval(hookline):
    Path("exported.py").write_text(hookline.agents.export("assistant"))
    command = [sys.executable, "-W", "error", "exported.py", 'Save "x" to a.txt']
    done = subprocess.run(command, input="y\n", capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert "Run write_file with" in done.stdout
    assert Path(".hookline/workspace/a.txt").read_text() == "x"


def test_awkward_text_stays_text_in_an_exported_script_that_hookline_can_load(hookline):
    text = 'He said """{x}""" and \'\\n\'\n\u2028 你好 \\'
    saved(hookline, system_prompt=text, description=text, context={"note": text})
    Path("exported.py").write_text(hookline.agents.export("trial"))
    agent = hookline.load("exported.py:agent")

    assert agent.blueprint.arguments["system_prompt"] == text
    assert agent.graph.context_schema().note == text


def test_a_key_in_the_weather_url_is_not_exported():
    with configured('weather_url = "http://127.0.0.1:1/forecast?apikey=hush"') as hookline:
        assert "hush" not in hookline.agents.export("briefer")
