import os
import subprocess
import sys
from pathlib import Path

import pytest

from agent_lib.agents.settings import load_settings
from agent_lib.records.errors import InvalidInput

SECRET = "sk-live-0123456789"


def test_defaults_need_no_file():
    settings = load_settings()
    assert (settings.db, settings.model, settings.models) == (".hookline/hookline.db", None, {})


def test_environment_beats_dotenv_which_beats_toml(monkeypatch):
    Path("hookline.toml").write_text(
        'db = "toml.db"\nmodel = "toml"\n[limits]\nmodel_calls = 1\ncomparison_prompts = 7'
    )
    Path(".env").write_text("HOOKLINE_DB=dotenv.db\nHOOKLINE_MODEL=dotenv\nMY_KEY=abc")
    monkeypatch.setenv("HOOKLINE_MODEL", "real")
    monkeypatch.setenv("HOOKLINE_LIMITS__MODEL_CALLS", "3")
    settings = load_settings()
    assert (settings.db, settings.model) == ("dotenv.db", "real")
    assert (settings.limits.model_calls, settings.limits.comparison_prompts) == (3, 7)
    assert os.environ["MY_KEY"] == "abc"


def test_files_saved_on_windows_read_the_same():
    Path("hookline.toml").write_bytes('db = "数据.db"\r\n[models.a]\r\n'.encode("utf-8-sig"))
    Path(".env").write_bytes("HOOKLINE_MODEL=a\r\n".encode("utf-8-sig"))
    settings = load_settings()
    assert (settings.db, settings.model, list(settings.models)) == ("数据.db", "a", ["a"])


@pytest.mark.parametrize("name", ["hookline.toml", ".env"])
def test_another_encoding_is_named(name):
    Path(name).write_text('db="a"', encoding="utf-16")
    with pytest.raises(InvalidInput, match=f"{name} is not UTF-8"):
        load_settings()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("db = ", "not valid TOML"),
        ("modle = 1", "modle: unknown key. The valid keys are db, model, models"),
        ("_env_file = 'x'", "_env_file: unknown key"),
        ("[models.a]\ntemp = 1", "models.a.temp: unknown key.*temperature"),
        ("[models.a.price]\ninput=1\noutput=1\nin=2", "price.in: .* input, output, cached_input"),
        ("[models.a]\nmax_tokens = 'many'", "models.a.max_tokens: .*integer"),
        ("[models.a]\ninputs = ['png']", "'image', 'pdf', 'audio' or 'video'"),
        ("[models.a]\nbase_url = 'localhost:11434'", "base_url: give a full URL"),
        ("[models]\na = 'gpt-5'", "models.a: Input should be a table"),
        ("[limits]\nmodel_calls = 0", "limits.model_calls: .*greater than 0"),
        ("[agents.a]\ntarget = 'a.py'\nmodel = 'b'", "agents.a.model: .*target, context"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_field(toml, message):
    Path("hookline.toml").write_text(toml)
    with pytest.raises(InvalidInput, match=f"^hookline.toml.*{message}"):
        load_settings()


def test_a_bad_variable_is_blamed_rather_than_the_file(monkeypatch):
    monkeypatch.setenv("HOOKLINE_LIMITS__MODEL_CALLS", "lots")
    with pytest.raises(InvalidInput, match=r"^HOOKLINE_LIMITS__MODEL_CALLS: .*integer"):
        load_settings()


@pytest.mark.parametrize(
    "line",
    [
        f"api_key = '{SECRET}'",
        f"api_key_env = '{SECRET}'",
        f"base_url = 'http://me:{SECRET}@localhost/v1'",
        f"base_url = 'http://localhost/v1?key={SECRET}'",
        f"options = {{default_headers = {{Authorization = 'Bearer {SECRET}'}}}}",
    ],
)
def test_a_key_in_the_file_is_refused_and_not_repeated(line):
    Path("hookline.toml").write_text(f"[models.a]\n{line}")
    with pytest.raises(InvalidInput, match=r"models\.a") as refusal:
        load_settings()
    assert SECRET not in str(refusal.value)


def test_settings_do_not_import_langchain(pytestconfig):
    code = "import sys, agent_lib.agents.settings; print('langchain_core' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath)
    assert printed.strip() == b"False"
