import pytest
from playwright.sync_api import expect

from agent_lib.ui import shell
from tests.support.browser import Dashboard
from tests.support.dashboard import streamlit_run
from tests.support.provider import Call

GATED_AGENT = '''
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware


def publish() -> str:
    """Publish the draft."""
    return "Published."


gate = HumanInTheLoopMiddleware({"publish": True})
graph = create_agent("openai:mock", [publish], middleware=[gate])
'''


@pytest.fixture
def gated(tmp_path, provider, monkeypatch):
    (tmp_path / "gated.py").write_text(GATED_AGENT)
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    yield "gated.py:graph"
    shell.close()


def test_pages_share_one_hookline_and_the_launch_options(gated):
    shell.start("memory", gated, {"user": "u"}, {"mood": "calm"})
    assert shell.hookline() is shell.hookline()
    name = shell.hookline().load(gated).name
    assert shell.launch() == shell.Launch(name, {"user": "u"}, {"mood": "calm"})
    assert shell.hookline().load(name).name == name


def test_the_agent_comes_from_the_environment_or_is_the_default(gated, monkeypatch):
    assert shell.launch() == shell.Launch("assistant")
    shell.close()
    monkeypatch.setenv("HOOKLINE_AGENT", gated)
    assert shell.launch().agent == shell.hookline().load(gated).name


def test_an_idle_tab_counts_an_approval_from_another_process(
    gated, provider, hookline, tmp_path, new_page
):
    with Dashboard("--db", tmp_path / "hookline.db", cwd=tmp_path) as dashboard:
        link = new_page(dashboard.url).get_by_test_id("stHeader").get_by_role("link")
        expect(link.get_by_text("Approvals", exact=True)).to_be_visible()
        provider.reply(Call("publish"))
        assert hookline.ask(hookline.load(gated), "Publish it").status == "paused"
        expect(link.get_by_text("Approvals (1)")).to_be_visible()


def test_streamlit_run_shows_a_bad_database_on_the_page(tmp_path, new_page):
    (tmp_path / "notes.txt").write_text("This is not a database. " * 20)
    with Dashboard(cwd=tmp_path, env={"HOOKLINE_DB": "notes.txt"}, **streamlit_run()) as dashboard:
        expect(new_page(dashboard.url).get_by_role("alert")).to_contain_text("notes.txt")
