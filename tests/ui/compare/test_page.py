import csv
import json
import re
import threading

import pytest
from playwright.sync_api import expect

from agent_lib import Hookline
from tests.support.browser import Dashboard, settle
from tests.support.provider import Call, Provider, Reply

AGENT = '''
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_openai import ChatOpenAI


def append(line: str) -> str:
    """Add a line to the log."""
    with open("log.txt", "a") as log:
        log.write(line)
    return "appended"


def model(name):
    return ChatOpenAI(model=name, base_url="{url}", api_key="k", max_retries=0, stream_usage=True)


graph = create_agent(
    model("primary"), [append], middleware=[ModelFallbackMiddleware(model("backup"))]
)
'''


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    with Provider() as provider:
        (folder / "mine.py").write_text(AGENT.format(url=provider.url))
        with Dashboard("--agent", "mine.py:graph", "--db", "h.db", cwd=folder) as dashboard:
            yield dashboard, provider
        assert "Traceback" not in dashboard.output


def button(page, name):
    return page.get_by_role("button", name=name)


def card(page, number):
    return page.locator(f".st-key-compare-card-{number}")


def pick(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def download(page, kind):
    with page.expect_download() as saving:
        button(page, kind).click()
    return saving.value.path().read_text(encoding="utf-8-sig")


def test_the_whole_flow(served, new_page):
    dashboard, provider = served
    gate = threading.Event()

    def reply(request):
        if request.messages[-1]["role"] == "user":
            return Call("append", {"line": "a"})
        text = f"The log is safe, says {request.model} :red[today]"
        return Reply(text, gate=gate, gate_after=3)

    provider.respond(reply)
    page = new_page(dashboard.url + "/compare?run=nope", height=1000)
    expect(page.get_by_text("Choose another input below.")).to_be_visible()
    expect(page.get_by_text("Hooks run, and real models are called and billed.")).to_be_visible()
    button(page, "Add a fault").click()
    pick(page, "Kind of fault 1", "dropped connection")
    page.get_by_role("textbox", name="Prompt").fill("Log **this**")
    page.keyboard.press("Tab")
    settle(page)
    pick(page, "Models of contender 1", "backup")
    page.keyboard.press("Escape")
    page.get_by_text("A file of prompts").click()
    expect(page.get_by_role("textbox", name="Encoding")).to_be_visible()
    page.get_by_text("A prompt", exact=True).click()
    expect(page.get_by_role("textbox", name="Prompt")).to_have_value("Log **this**")
    page.get_by_role("link", name="Usage").click()
    expect(button(page, "Make 2 runs")).to_have_count(0)
    settle(page)
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_role("textbox", name="Prompt")).to_have_value("Log **this**")
    expect(page.get_by_test_id("stMultiSelect").first).to_contain_text("backup")
    settle(page)
    button(page, "Make 2 runs").click()

    for _ in ("while it streams", "after a reload"):
        expect(card(page, 1)).to_contain_text("primary ✕ connection lost (injected)")
        expect(card(page, 2)).to_contain_text("The log is ▍")
        expect(page.get_by_text("0 of 2 runs")).to_be_visible()
        page.reload()
    gate.set()

    expect(page.get_by_text("Most reliable")).to_be_visible()
    expect(page.get_by_role("heading", name="Log **this**")).to_be_visible()
    expect(page.get_by_role("row", name="1. primary")).to_contain_text(
        "primary ✕ connection lost (injected) → backup ✓"
    )
    expect(card(page, 1)).to_contain_text("says backup :red[today]")
    expect(card(page, 1)).to_contain_text("not executed")
    assert not (dashboard.cwd / "log.txt").exists()
    page.get_by_text("Contender 1", exact=True).click()
    expect(card(page, 2)).to_contain_text("The same answer and tool calls as contender 1")
    page.get_by_role("tab", name="Charts").click()
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    page.get_by_role("tab", name="Where the hooks part").click()
    expect(page.get_by_role("row", name="first parting")).to_contain_text("model primary")

    button(page, "Export").click()
    rows = list(csv.DictReader(download(page, "CSV").splitlines()))
    assert [(row["contender"], row["model"]) for row in rows] == [
        ("primary,backup", "backup"),
        ("backup", "backup"),
    ]
    run_id = json.loads(download(page, "JSON"))["results"][0]["run"]["run_id"]

    page = new_page(dashboard.url + "/compare")
    button(page, "Saved").click()
    page.get_by_role("link", name="Log **this**").click()
    card(page, 1).get_by_role("link", name="Timeline").click()
    expect(page).to_have_url(re.compile(f"/timeline\\?run={run_id}"))
    page.go_back()
    button(page, "Delete").click()
    button(page, "Delete it and its runs").click()
    expect(button(page, "Make 2 runs")).to_be_visible()
    expect(button(page, "Saved")).to_have_count(0)


def test_a_past_turn_is_compared_with_a_diff_and_can_be_stopped(served, new_page, monkeypatch):
    dashboard, provider = served
    provider.respond(lambda request: f"The answer comes from {request.model} today")
    monkeypatch.chdir(dashboard.cwd)
    with Hookline(db="h.db") as hookline:
        run = hookline.ask(hookline.load("mine.py:graph"), "Who answers?")

    page = new_page(f"{dashboard.url}/compare?run={run.run_id}")
    expect(page.get_by_text("Who answers?")).to_be_visible()
    button(page, "Make 2 runs").click()
    page.get_by_text("Contender 1", exact=True).click()
    expect(card(page, 2).locator("del")).to_have_text("primary")
    expect(card(page, 2).locator("ins")).to_have_text("backup")

    provider.respond(lambda request: Reply("Never", gate=threading.Event()))
    page.get_by_role("link", name="New").click()
    page.get_by_text("A past turn", exact=True).click()
    expect(page.get_by_role("combobox", name="Turn")).to_be_visible()
    button(page, "Make 2 runs").click()
    page.locator('[data-testid="stButton"]').get_by_role("button", name="Stop").click()
    expect(page.get_by_text("No contender answered")).to_be_visible()


@pytest.mark.timeout(900)
def test_500_prompts_by_3_contenders_finish_while_the_page_responds(served, new_page):
    dashboard, provider = served
    gate = threading.Event()
    # The last prompt is held back, so all that the page does below happens during the comparison.
    provider.respond(lambda request: Reply("Yes", gate=gate if request.text == "Q500" else None))
    lines = ["Test set;", "No;Prompt", *(f"{n};Q{n}" for n in range(1, 501))]
    data = "\r\n".join(lines).encode("utf-8-sig")

    page = new_page(dashboard.url + "/compare", height=1100)
    page.get_by_text("A file of prompts").click()
    file = {"name": "set.csv", "mimeType": "text/csv", "buffer": data}
    page.locator("input[type=file]").set_input_files(file)
    expect(button(page, "Make 1,000 runs")).to_be_visible()
    button(page, "Add a contender").click()
    button(page, "Make 1,500 runs").click()

    expect(page.get_by_role("row", name="3. as it is")).to_contain_text("100%")
    address = page.url
    page.get_by_role("link", name="New").click()
    expect(page.get_by_text("From set.csv, until you choose another file.")).to_be_visible()
    page.goto(address)
    expect(page.get_by_text(re.compile(r"\d of 1,500 runs"))).to_be_visible()
    page.goto("about:blank")  # Drawing progress would take one of the machine's cores.
    gate.set()
    with Hookline(db=dashboard.cwd / "h.db") as hookline:
        assert hookline.comparisons.wait(address.rpartition("=")[2]).done == 1500

    page.goto(address)
    for name in ("1. primary", "2. backup", "3. as it is"):
        expect(page.get_by_role("row", name=name)).to_contain_text("100% of 500")
