"""Finding runs, and reading the state that they left."""

from datetime import date, timedelta

import pytest
from langchain.agents import AgentState

from agent_lib import instrument
from agent_lib.api.traces import RunFilter
from agent_lib.storage import run_search
from tests.support.provider import Call, Reply
from tests.support.shop import QUESTION, shop
from tests.support.stacks import build

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("latest", [1, 1000])
def test_each_filter_finds_its_runs_newest_first(hookline, provider, monkeypatch, latest):
    monkeypatch.setattr(run_search, "_LATEST", latest)
    seller = hookline.load(shop(provider))
    quoted = hookline.ask(seller, QUESTION, thread_id="nuts").run_id
    paused = hookline.ask(seller, "A refund 退款 of 5%", thread_id="nuts").run_id
    provider.reply(Reply(status=500), model="down")
    failed = hookline.ask(hookline.load(build(provider.model("down"), name="other")), "Nuts").run_id
    today = date.today()
    for fields, expected in [
        ({}, [failed, paused, quoted]),
        ({"thread": "nuts"}, [paused, quoted]),
        ({"agent": "other"}, [failed]),
        ({"agent": "nobody"}, []),
        ({"status": "paused"}, [paused]),
        ({"origin": "recorded"}, []),
        ({"model": "backup"}, [quoted]),
        ({"model": "down"}, [failed]),
        ({"tool": "quote"}, [quoted]),
        ({"middleware": "HouseStyle"}, [paused, quoted]),
        ({"middleware": "HouseStyle", "text": "BOLTS cost"}, [quoted]),
        ({"text": "退款"}, [paused]),
        ({"text": "%"}, [paused]),
        ({"text": "ada@example.com"}, []),
        ({"text": f" {failed} "}, [failed]),
        ({"text": "nuts"}, [failed, paused, quoted]),
        ({"since": today, "until": today}, [failed, paused, quoted]),
        ({"since": date.min, "until": date.max}, [failed, paused, quoted]),
        ({"since": today + timedelta(1)}, []),
        ({"until": today - timedelta(1)}, []),
    ]:
        wanted = RunFilter(**fields)
        assert [run.run_id for run in hookline.traces.find(wanted)] == expected, fields
        pages = (hookline.traces.find(wanted, limit=1, offset=n) for n in range(4))
        assert [run.run_id for page in pages for run in page] == expected, fields
    assert hookline.traces.names("agent") == ["other", "shop"]
    assert {"backup", "down", "gpt-4o-mini"} <= set(hookline.traces.names("model"))
    assert hookline.traces.names("tool") == ["quote"]
    assert [hookline.traces.next_turn(each) for each in (quoted, paused)] == [paused, None]


def test_the_revision_changes_with_the_run(hookline, provider):
    run = hookline.ask(hookline.load(shop(provider)), "A refund")
    before = hookline.traces.revision(run.run_id)
    assert hookline.traces.revision(run.run_id) == before
    hookline.approvals.approve(run.approvals[0].id)
    assert hookline.traces.revision(run.run_id) != before


def test_custom_state_and_context_are_those_of_their_own_turn(hookline):
    class State(AgentState):
        tier: str

    agent = hookline.load(build(state_schema=State, context_schema=dict))
    runs = [
        hookline.ask(agent, "Hi", thread_id="t", state={"tier": tier}, context={"user": tier})
        for tier in ("free", "gold")
    ]
    states = [hookline.traces.state(run.run_id) for run in runs]
    assert [state.values for state in states] == [{"tier": "free"}, {"tier": "gold"}]
    assert [state.context for state in states] == [{"user": "free"}, {"user": "gold"}]


def test_a_deep_agents_files_are_rebuilt_across_turns(hookline, provider):
    instrument()
    from deepagents import create_deep_agent

    agent = hookline.load(create_deep_agent(provider.model()))
    calls = [
        Call("write_file", {"file_path": "/a.txt", "content": "one"}),
        Call("write_file", {"file_path": "/b.txt", "content": "two"}),
        Call("edit_file", {"file_path": "/a.txt", "old_string": "one", "new_string": "three"}),
    ]
    runs = []
    for call in calls:
        provider.reply(call, "Done")
        runs.append(hookline.ask(agent, "Write", thread_id="t"))
    runs.append(hookline.ask(agent, "Rest", thread_id="t"))
    found = (hookline.traces.state(run.run_id).values["files"] for run in runs)
    assert [{path: file["content"] for path, file in files.items()} for files in found] == [
        {"/a.txt": "one"},
        {"/a.txt": "one", "/b.txt": "two"},
        {"/a.txt": "three", "/b.txt": "two"},
        {"/a.txt": "three", "/b.txt": "two"},
    ]
