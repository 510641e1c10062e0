import pytest

from agent_lib import Hookline
from tests.support.browser import Dashboard
from tests.support.chat import Chat, install_agents
from tests.support.provider import Provider

SETTINGS = """
[models.thinker]
price = { input = 1000, output = 2000 }

[limits]
attachment_bytes = 50000
"""


@pytest.fixture(scope="package")
def shared_provider():
    with Provider() as server:
        yield server


@pytest.fixture
def provider(shared_provider):
    shared_provider.requests.clear()
    shared_provider.holding.clear()
    yield shared_provider
    shared_provider._queues.clear()
    assert shared_provider.refusals == []


@pytest.fixture(scope="package")
def dashboard(tmp_path_factory, shared_provider):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "hookline.toml").write_text(SETTINGS)
    options = ["--agent", install_agents(folder), "--db", "chat.db"]
    options += ["--context", '{"user": "ada"}', "--state", '{"basket": ["bread"]}']
    with Dashboard(*options, cwd=folder, env=shared_provider.env("thinker")) as server:
        yield server
    assert "Traceback" not in server.output


@pytest.fixture
def script(dashboard, provider, monkeypatch):
    """Another process's view of the dashboard's database."""
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    with Hookline(db=dashboard.cwd / "chat.db") as hookline:
        yield hookline


@pytest.fixture
def open_chat(dashboard, provider, new_page):
    return lambda query="": Chat(new_page(f"{dashboard.url}/?{query}"))


@pytest.fixture
def chat(open_chat):
    return open_chat()
