import json
import os
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent

from agent_lib import Hookline
from agent_lib.records.errors import LoadError, NotFound
from tests.support.provider import Call, Reply

GRAPH = "graph = create_agent(model, system_prompt=PROMPT)"


def prompt_of(agent):
    return agent.blueprint.arguments["system_prompt"]


@pytest.mark.parametrize(
    "code",
    [
        "it = create_agent(model)",
        "it = create_agent(model).with_config(tags=['a'])",
        "def it(): return create_agent(model)",
        "def it(config): return create_agent(model, name=config['configurable'].get('name'))",
        "async def it():\n await asyncio.sleep(0)\n return create_agent(model)",
        "@contextlib.contextmanager\ndef it(config): yield create_agent(model)",
        "@contextlib.asynccontextmanager\nasync def it(): yield create_agent(model)",
        "it = StateGraph(MessagesState).add_node('a', create_agent(model)).add_edge(START, 'a')",
    ],
)
def test_graphs_and_factories_run(write, hookline, code):
    write("my_agent.py", code)
    agent = hookline.load("my_agent.py:it")
    assert (agent.name, len(agent.blueprints), agent.scripted) == ("my_agent.py:it", 1, False)
    assert hookline.ask(agent, "hello").answer == "hello"


def test_a_factory_s_context_stays_open_until_the_registry_closes(write, registry):
    write(
        "a.py",
        """
        @contextlib.asynccontextmanager
        async def graph():
            task = asyncio.current_task()
            yield create_agent(model)
            Path("closed").write_text(str(task is asyncio.current_task()))
        """,
    )
    registry.load("a.py:graph")
    assert not Path("closed").exists()
    registry.close()
    assert Path("closed").read_text() == "True"


@pytest.mark.parametrize(
    ("target", "path", "imports", "packages"),
    [
        ("bot/main.py", "bot/main.py", "from words import PROMPT", []),
        ("bot/app.py:graph", "bot/app.py", "from words import PROMPT", []),
        ("bot/json.py:graph", "bot/json.py", "from words import PROMPT", []),
        ("my bot/my-bot.v2.py", "my bot/my-bot.v2.py", "from .words import PROMPT", []),
        ("bot/main.py:graph", "bot/main.py", "from .words import PROMPT", ["bot"]),
        ("app/main.py:graph", "app/main.py", "from app.words import PROMPT", ["app"]),
        ("bot.main:graph", "bot/main.py", "from bot.words import PROMPT", ["bot"]),
        ("bot.main:graph", "bot/main.py", "from .words import PROMPT", []),
        ("bot.main", "src/bot/main.py", "from .words import PROMPT", ["src/bot"]),
        ("bot:graph", "bot/__init__.py", "from .words import PROMPT", []),
        ("main:graph", "main.py", "from words import PROMPT", []),
    ],
)
def test_layouts_import_and_reload(write, registry, target, path, imports, packages):
    for package in packages:
        write(f"{package}/__init__.py", prelude=False)
    words = write(path, f"{imports}\n{GRAPH}").with_name("words.py")
    write(words, "PROMPT = 'one'", prelude=False)
    agent = registry.load(target)
    assert prompt_of(agent) == "one"
    write(words, "PROMPT = 'two'", prelude=False)
    assert prompt_of(registry.get(agent.name)) == "two"
    assert sys.modules["json"] is json


def test_a_name_does_not_depend_on_the_working_directory(write, registry):
    path = write("bot/my_agent.py", "graph = alias = create_agent(model)")
    agent = registry.load("bot/my_agent.py")
    os.chdir("bot")
    assert agent.name == "my_agent.py:graph"
    for spelling in ("./my_agent.py:graph", f"{path}:graph", agent.name):
        assert registry.load(spelling) is agent
    assert registry.names()[0] == agent.name


def test_files_with_one_name_stay_apart(write, registry):
    for folder in "ab":
        write(f"{folder}/words.py", f"PROMPT = {folder!r}", prelude=False)
        write(f"{folder}/agent.py", f"from words import PROMPT\n{GRAPH}")
    agents = [registry.load(f"{folder}/agent.py:graph") for folder in "ab"]
    assert [agent.name for agent in agents] == ["agent.py:graph", "b/agent.py:graph"]
    for agent, folder in zip(agents, "ab", strict=True):
        assert prompt_of(registry.get(agent.name)) == sys.modules["agent"].PROMPT == folder


def test_a_path_means_the_file_even_if_another_agent_has_it_as_its_name(write, registry):
    for path in ("a/agent.py", "agent.py"):
        write(path, f"PROMPT = {path!r}\n{GRAPH}")
    for path in ("a/agent.py", "agent.py"):
        assert prompt_of(registry.load(f"{path}:graph")) == path


def test_langgraph_json_registers_every_graph_with_its_env(write, registry):
    graphs = {
        "first": "./one/graph.py:graph",
        "assistant": {"path": "./two/graph.py:graph", "description": "The second"},
    }
    write("p/langgraph.json", json.dumps({"graphs": graphs, "env": "keys.env"}))
    write("p/keys.env", "GREETING=hello")
    for folder in ("one", "two"):
        write(
            f"p/{folder}/graph.py", f"import os; PROMPT = os.getenv('GREETING') + __name__\n{GRAPH}"
        )
    assert prompt_of(registry.load("p/langgraph.json")) == "helloone.graph"
    assert registry.names()[:2] == ["first", "two/assistant"]
    second = registry.load("p/langgraph.json:assistant")
    assert (prompt_of(second), second.description) == ("hellotwo.graph", "The second")


def test_a_file_with_two_agents_runs_once(write, registry, capsys):
    write("a.py", "print('ran')\none = create_agent(model)\ntwo = create_agent(model)")
    assert registry.load("a.py:one").version != registry.load("a.py:two").version
    assert tuple(capsys.readouterr()) == ("", "ran\n")


def test_a_configured_agent_is_imported_on_first_use(write, open_registry):
    write("hookline.toml", "[agents.mine]\ntarget = 'a.py:graph'\ncontext = {user = 'u1'}")
    write("a.py", "Path('ran').touch()\ngraph = create_agent(model)")
    registry = open_registry()
    assert "mine" in registry.names()
    assert not Path("ran").exists()
    agent = registry.get("mine")
    assert (agent.name, agent.context) == ("mine", {"user": "u1"})
    assert open_registry().at("mine", agent.version).version == agent.version


def test_a_stored_name_is_never_imported(write, registry):
    write("a.py", "Path('ran').touch()\ngraph = create_agent(model)")
    with pytest.raises(NotFound, match="--agent"):
        registry.get("a.py:graph")
    assert registry.at("a.py:graph", "0") is registry.previous("a.py:graph") is None
    assert not Path("ran").exists()


def test_graph_objects_are_adopted(registry, provider):
    one, two = (create_agent(provider.model(), system_prompt=prompt) for prompt in "ab")
    first, second = registry.adopt(one), registry.adopt(two)
    assert (first.name, second.name) == ("agent", "agent-2")
    assert registry.adopt(one) is registry.get("agent") is first
    old, new = registry.adopt(one, "mine"), registry.adopt(two, "mine")
    assert (registry.previous("mine"), registry.get("mine")) == (old, new)


@pytest.mark.parametrize(
    ("code", "target", "message"),
    [
        ("", "b.py:graph", "b.py does not exist"),
        ("", "no.such:graph", "no module 'no.such'"),
        ("", "./", "is a folder"),
        ("", "x" * 300 + ".py", "cannot be opened"),
        ("import not_installed", "a.py:graph", "a.py, line 2: .*No module named 'not_installed'"),
        ("\nx = (", "a.py:graph", "a.py, line 2: SyntaxError"),
        ("import os\nos.environ['NO_KEY']", "a.py:graph", "a.py, line 3: KeyError: 'NO_KEY'"),
        ("raise SystemExit(2)", "a.py:graph", r"a.py, line 2: it exits \(2\)"),
        ("async def f(): raise SystemExit", "a.py:f", "a.py, line 2: it exits"),
        ("def f(): 1 / 0", "a.py:f", "a.py, line 2: ZeroDivisionError"),
        ("bot = create_agent(model)", "a.py:graph", "no 'graph'. Name one of: a.py:bot"),
        ("a, b = create_agent(model), create_agent(model)", "a.py", "several.*a.py:a, a.py:b"),
        ("def make(): ...", "a.py", "no graph.*functions are: make"),
        ("", "a.py:model", "is a ChatOpenAI, not a graph"),
        ("def f(): ...", "a.py:f", "returned None"),
        ("def f(user): ...", "a.py:f", r"needs arguments \(user\)"),
        (
            "from typing import TypedDict\nS = TypedDict('S', {'topic': str})\n"
            "g = StateGraph(S).add_node('a', lambda s: s).add_edge(START, 'a')",
            "a.py:g",
            "no `messages`.*has: topic",
        ),
    ],
)
def test_errors_name_their_cause(write, registry, code, target, message):
    write("a.py", code)
    before = registry.names()
    with pytest.raises(LoadError, match=message):
        registry.load(target)
    assert registry.names() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "cannot be read as JSON"), ("[]", "graphs is missing"), ('{"graphs": {}}', "no graphs")],
)
def test_a_bad_langgraph_json_is_explained(write, registry, text, message):
    write("langgraph.json", text)
    with pytest.raises(LoadError, match=message):
        registry.load("langgraph.json")


def test_a_misspelt_name_lists_the_agents(registry):
    with pytest.raises(NotFound, match=r"'asistant'.*assistant"):
        registry.load("asistant")


def test_late_imports_find_their_own_project(write, hookline, provider):
    for name in "ab":
        write(f"{name}/words.py", f"WORD = {name!r}", prelude=False)
        write(
            f"{name}/{name}.py",
            "@tool\ndef word() -> str:\n 'Say it.'\n import words\n return words.WORD\n"
            "graph = create_agent(model, [word])",
        )
        hookline.load(f"{name}/{name}.py")
    for name in "abab":
        provider.reply(Call("word"))
        assert hookline.ask(f"{name}.py:graph", "go").answer == name


def test_context_and_the_user_s_own_state_classes_survive_a_restart(write, provider):
    write(
        "app.py",
        """
        from dataclasses import dataclass
        from langchain.agents import AgentState
        @dataclass
        class Context: user: str
        @dataclass
        class Visits: count: int
        class State(AgentState):
            visits: Visits
            shop: str
        @before_agent(state_schema=State)
        def visit(state, runtime):
            return {"visits": Visits(state.get("visits", Visits(0)).count + 1)}
        @dynamic_prompt
        def prompt(request):
            state = request.state
            return f"{request.runtime.context.user} {state['shop']} {state['visits'].count}"
        graph = create_agent(model, middleware=[visit, prompt], context_schema=Context)
        """,
    )
    for given in ({"context": {"user": "u1"}, "state": {"shop": "s"}}, {}):
        with Hookline(db="app.db") as hookline:
            run = hookline.ask(hookline.load("app.py:graph"), "hi", thread_id="t", **given)
            assert run.error is None
    assert [request.messages[0]["content"] for request in provider.requests] == ["u1 s 1", "u1 s 2"]


def test_the_built_in_agent_runs_on_a_configured_model_and_never_on_the_demo(write, provider):
    with Hookline(db="memory") as hookline:
        run = hookline.ask(hookline.load("assistant"), "hello")
        assert (run.answer, run.usage.input_tokens, run.scripted) == ("hello", 10, False)
        provider.respond(lambda request: Reply(status=401))
        assert hookline.ask("assistant", "hello").status == "failed"
