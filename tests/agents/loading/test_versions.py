import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_lib.records.errors import LoadError
from tests.support.provider import Call

NAME = "a.py:graph"


def code(prompt):
    return f"graph = create_agent(model, system_prompt={prompt})"


def prompt_of(agent):
    return agent.blueprint.arguments["system_prompt"]


def test_a_broken_edit_keeps_the_last_good_version(write, registry):
    write("a.py", code("'one'"))
    first = registry.load(NAME)
    module = sys.modules["a"]
    write("a.py", code("oops"))
    assert registry.get(NAME) is first
    assert "a.py, line 2: NameError" in registry.problem(NAME)
    assert sys.modules["a"] is module
    write("a.py", code("'two'"))
    assert (prompt_of(registry.get(NAME)), registry.problem(NAME)) == ("two", None)
    assert registry.previous(NAME) is registry.at(NAME, first.version) is first


@settings(max_examples=15)
@given(edits=st.lists(st.sampled_from(["'a'", "'b'", "'c'", "1/0", "((("]), max_size=6))
def test_the_last_good_save_always_wins(write, open_registry, monkeypatch, edits):
    """Every save has the same size and time, which would fool Python's bytecode cache."""
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def save(value):
        os.utime(write("words.py", f"PROMPT = {value}", prelude=False), (0, 0))

    save(good := "'a'")
    write("a.py", f"from words import PROMPT\n{code('PROMPT')}")
    registry = open_registry()
    versions = {good: registry.load(NAME).version}
    for edit in edits:
        save(edit)
        good = edit if edit.startswith("'") else good
        agent = registry.get(NAME)
        assert repr(prompt_of(agent)) == good
        assert (registry.problem(NAME) is None) == (edit == good)
        assert versions.setdefault(good, agent.version) == agent.version
    assert len(set(versions.values())) == len(versions)


def test_a_file_runs_once_for_each_save_even_if_it_fails(write, registry):
    counted = "with open('runs', 'a') as runs: runs.write('x')\n"
    write("a.py", counted + code("'one'"))
    registry.load(NAME)
    for prompt in ("'two'", "oops"):
        write("a.py", counted + code(prompt))
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(registry.get, [NAME] * 12))) == 1
    assert Path("runs").read_text() == "xxx"


def test_writing_a_missing_module_mends_the_agent(write, registry):
    write("a.py", code("'one'"))
    registry.load(NAME)
    write("a.py", f"from later import PROMPT\n{code('PROMPT')}")
    assert "later" in registry.problem(NAME)
    write("later.py", "PROMPT = 'two'", prelude=False)
    assert prompt_of(registry.get(NAME)) == "two"


def test_a_deleted_file_is_a_broken_edit(write, registry):
    path = write("a.py", code("'one'"))
    agent = registry.load(NAME)
    path.unlink()
    assert registry.get(NAME) is agent
    assert "No such file" in registry.problem(NAME)


def test_a_failed_first_load_can_be_repeated(write, registry):
    write("a.py", "import os\n" + code("os.environ['PROMPT']"))
    with pytest.raises(LoadError):
        registry.load(NAME)
    os.environ["PROMPT"] = "set"
    assert registry.load(NAME).name == NAME


@pytest.mark.parametrize(
    "imports",
    [
        "import sys; sys.path.append('lib'); from words import PROMPT",
        "import importlib; PROMPT = importlib.import_module('lib.' + 'words').PROMPT",
    ],
)
def test_modules_found_only_by_running_are_watched(write, registry, imports):
    write("lib/words.py", "PROMPT = 'one'", prelude=False)
    write("a.py", f"{imports}\n{code('PROMPT')}")
    registry.load(NAME)
    write("lib/words.py", "PROMPT = 'two'", prelude=False)
    assert prompt_of(registry.get(NAME)) == "two"


def test_a_version_survives_moving_the_project_and_changing_line_endings(write, open_registry):
    write("here/words.py", "PROMPT = 'one'\n", prelude=False)
    write("here/a.py", f"from words import PROMPT\n{code('PROMPT')}")
    shutil.copytree("here", "there")
    Path("there/words.py").write_bytes(b"PROMPT = 'one'\r\n")
    here, there = (open_registry().load(f"{folder}/a.py") for folder in ("here", "there"))
    assert (here.name, here.version) == (there.name, there.version)


def test_a_thread_carries_on_across_a_save(write, hookline, provider):
    write("words.py", "WORD = 'one'", prelude=False)
    write(
        "a.py",
        """
        @tool
        def word() -> str:
            "Say the word."
            from words import WORD
            return WORD
        graph = create_agent(model, [word])
        """,
    )
    name = hookline.load(NAME).name
    for word in ("one", "two"):
        write("words.py", f"WORD = {word!r}", prelude=False)
        provider.reply(Call("word"))
        assert hookline.ask(name, "go", thread_id="t").answer == word
    assert len(provider.requests[-1].messages) == 7
