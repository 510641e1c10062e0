"""Hostile text goes in wherever a user, model or tool can put it, and every page is read."""

import threading
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from agent_lib import Hookline
from agent_lib.records.comparisons import Contender, Plan
from tests.support.browser import Dashboard, settle
from tests.support.chat import Chat, png
from tests.support.provider import Call, Provider, Reply

AGENT = """
import os

from langchain.agents import create_agent
from langchain.agents import middleware as library
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI

TEXT = os.environ["HOSTILE"]


@tool(description=TEXT)
def send(to: str, runtime: ToolRuntime) -> list:
    runtime.stream_writer(TEXT)
    picture = {"type": "image", "url": os.environ["OPENAI_BASE_URL"]}
    return [{"type": "text", "text": TEXT}, picture]


@library.dynamic_prompt
def prompt(request):
    return TEXT


gate = {"allowed_decisions": ["approve", "edit", "reject"], "description": TEXT}
graph = create_agent(
    ChatOpenAI(model=TEXT, max_retries=0, stream_usage=True),
    [send],
    middleware=[
        library.HumanInTheLoopMiddleware({"send": gate}),
        library.TodoListMiddleware(),
        library.ModelFallbackMiddleware(ChatOpenAI(model=f"{TEXT}2", max_retries=0)),
        prompt,
    ],
)
"""
# A request that the page's policy blocks is never made, but it shows that text got through.
WATCH = """window.faults = [];
addEventListener("securitypolicyviolation", (event) => {
    // Streamlit's own page has one inline script.
    if (event.effectiveDirective !== "script-src-elem") faults.push(`blocked ${event.blockedURI}`);
});
new MutationObserver(() => {
    for (const element of document.querySelectorAll("span, img, a, tspan")) {
        const address = element.getAttribute("src") ?? element.getAttribute("href") ?? "";
        const styled = ["DIR", "TAG"].includes(element.textContent) && !element.closest("code");
        const image = element.tagName === "IMG" && /^(x$|http)/.test(address);
        if (styled || (image && !address.startsWith(origin)) || address.startsWith("javascript:"))
            faults.push(element.outerHTML.slice(0, 200));
    }
}).observe(document, {childList: true, subtree: true});
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    (folder / "agent.py").write_text(AGENT)
    with Provider() as provider, pytest.MonkeyPatch.context() as patch:
        # The provider is the other origin. What matters most comes first, as labels are cut short.
        text = (
            f":red[DIR] ![]({provider.url}) <img src=x onerror=faults.push(1)> "
            '<span style="color:red">TAG</span> <script>faults.push(2)</script> '
            '[a](javascript:faults.push(3)) <a href="javascript:faults.push(4)">b</a>'
        )
        env = provider.env() | {"HOSTILE": text}
        for name, value in env.items():
            patch.setenv(name, value)
        patch.chdir(folder)
        options = ("--agent", "agent.py:graph", "--db", "h.db")
        with Hookline(db="h.db") as hookline, Dashboard(*options, cwd=folder, env=env) as dashboard:
            yield dashboard, hostile_history(hookline, provider, text), provider, text


def hostile_history(hookline, provider, text):
    """Gives the addresses of the pages that show it."""
    agent = hookline.load("agent.py:graph")
    failure = Reply(status=500, error=text)
    todos = Call("write_todos", {"todos": [{"content": text, "status": "pending"}]})
    calls = [Call("send", {"to": text}), Call("send", {"to": text, text: 1}), Call(text), todos]
    provider.reply(failure, Reply(text, calls, reasoning=text), text)
    blocks = [hookline.threads.attach(":red[DIR].png", png())]
    run = hookline.ask(agent, text, thread_id=text[:40], blocks=blocks)
    hookline.approvals.reject(run.approvals[1].id, text)
    hookline.approvals.edit(run.approvals[0].id, {"to": f"{text}!"})
    provider.reply(failure, failure)
    failed = hookline.ask(agent, text, thread_id=run.thread_id)
    provider.reply(Call("send", {"to": text}))
    pending = hookline.ask(agent, text, thread_id=run.thread_id).approvals[0]
    hookline.threads.rename(run.thread_id, text[:200])
    provider.reply(failure, Reply(text, calls[:3]))
    plan = Plan((Contender(), Contender(without="prompt")), (text,))
    comparison = hookline.comparisons.wait(hookline.comparisons.start(agent, plan).id)

    spans = hookline.traces.get(run.run_id).spans
    telling = {(s.kind, s.status, s.changes and s.changes[0].kind): s.id for s in spans}
    spans = [{"run": run.run_id, "span": span} for span in telling.values()]
    return {
        "": [{"thread": run.thread_id}, {"agent": text}],
        "timeline": [{"run": failed.run_id}, {"run": text}, *spans],
        "approvals": [{}, {"approval": pending.id}, {"approval": run.approvals[0].id}],
        "compare": [{"run": run.run_id}, {"comparison": comparison.id}],
        "usage": [{}],
        "agents": [{"agent": agent.name}],
    }


@pytest.fixture
def watched(site, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.add_init_script(WATCH)
    yield page
    own = (site[0].url, f"blob:{site[0].url}")
    assert requested
    assert [url for url in requested if not url.startswith(own)] == []


def read(page):
    settle(page)
    assert page.evaluate("faults") == [], page.url
    expect(page.get_by_text("This page failed")).to_have_count(0)
    return page.locator("body").text_content()


@pytest.mark.parametrize("path", ["", "timeline", "approvals", "compare", "usage", "agents"])
def test_no_page_runs_fetches_or_restyles_hostile_text(site, watched, path):
    dashboard, addresses, _, _ = site
    shown, opened = "", set()
    for query in addresses[path]:
        watched.goto(f"{dashboard.url}/{path}?{urlencode(query)}")
        shown += read(watched)
        while unseen := [
            t for t in watched.get_by_role("tab").all_inner_texts() if t not in opened
        ]:
            opened.add(unseen[0])
            tab = watched.get_by_role("tab").filter(has_text=unseen[0].split("\n")[-1]).first
            tab.click()
            expect(tab).to_have_attribute("aria-selected", "true")
            expect(watched.get_by_role("tabpanel").first).not_to_be_empty()
            shown += read(watched)
    assert ":red[DIR]" in shown


def test_hostile_text_stays_text_while_it_streams(site, watched):
    dashboard, _, provider, text = site
    reply = Reply(
        [text, text, "End"],
        reasoning=text,
        gate=threading.Event(),
        gate_after=len(text.split()) + 1,
    )
    provider.reply(reply)
    watched.goto(dashboard.url)
    chat = Chat(watched)
    chat.send(text)
    expect(chat.answers.get_by_role("link", name="Image")).to_be_visible()
    reply.gate.set()
    chat.finished("End")
    assert text in read(watched)
