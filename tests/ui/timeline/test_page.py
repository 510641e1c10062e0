"""The Timeline page in Chromium, over runs that another process makes."""

import json
import re
import threading
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain.agents import middleware as m
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from playwright.sync_api import expect

from agent_lib import Hookline
from agent_lib.records.comparisons import Contender, Fault, Plan
from tests.support.browser import Dashboard, settle
from tests.support.provider import Provider, Reply
from tests.support.shop import QUESTION, shop
from tests.support.stacks import build, layer

MARKUP = '<img src="/x.png"> ![a](/y.png) :red[b] **c** $d$ %{y} \\n &amp;'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline")
    with chdir(folder), Provider() as provider, Hookline(db=folder / "runs.db") as hookline:
        agent = hookline.load(shop(provider))
        wrong = hookline.ask(agent, QUESTION, thread_id="shop")
        with Dashboard("--db", "runs.db", cwd=folder) as dashboard:

            def url(run, query=""):
                return f"{dashboard.url}/timeline?run={run.run_id}&{query}"

            yield SimpleNamespace(
                hookline=hookline,
                provider=provider,
                agent=agent,
                wrong=wrong,
                url=url,
                root=dashboard.url,
            )
            assert "Traceback" not in dashboard.output


def account(page):
    return page.locator(".st-key-timeline-account")


def inspector(page):
    return page.locator(".st-key-timeline-inspector")


def labels(page):
    return page.locator(".js-plotly-plot .textpoint")


def click_row(page, text):
    """Plotly takes clicks on a layer above its labels."""
    settle(page)
    label = labels(page).filter(has_text=text).first
    label.evaluate("(label) => label.scrollIntoView({block: 'center'})")
    box = label.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_contain_text(f". {text}")
    page.mouse.down()
    page.mouse.up()


def test_two_clicks_lead_from_a_wrong_answer_to_the_culprit_among_ten_middleware(site, new_page):
    assert len(site.hookline.traces.outline(site.wrong.run_id).middleware) == 10
    page = new_page(f"{site.root}/?thread=shop")
    expect(page.get_by_text("10 bolts cost $20").last).to_be_visible()

    page.locator(f'a[href*="timeline?run={site.wrong.run_id}"]', has_text="Timeline").click()
    culprit = account(page).get_by_role("button", name="Discounts changed the arguments of quote")
    expect(culprit).to_contain_text("quantity: 100 → 10")
    expect(culprit).to_be_in_viewport()
    expect(account(page)).not_to_contain_text("Audit")

    culprit.click()
    expect(inspector(page).get_by_role("heading", name="Discounts")).to_be_in_viewport()
    expect(inspector(page).locator("del")).to_have_text("100")
    expect(inspector(page).locator("ins")).to_have_text("10")

    page.reload()
    expect(inspector(page).locator("del")).to_have_text("100")
    page.get_by_text("firings that changed nothing").click()
    expect(account(page)).to_contain_text("Audit changed nothing in after_model")


def test_the_waterfall_has_every_span_and_each_row_opens_it(site, new_page):
    page = new_page(site.url(site.wrong))
    spans = site.hookline.traces.get(site.wrong.run_id).spans
    expect(labels(page)).to_have_count(2 * len(spans))
    expect(labels(page).filter(has_text="✕ 429")).to_have_count(1)
    expect(labels(page).filter(has_text="150→42")).to_have_count(1)

    click_row(page, "backup")
    expect(inspector(page)).to_contain_text("You sell hardware. Answer in one line.")
    for fact in ("Input150", "Cached64", "Finish reasontool_calls", "No price is known for backup"):
        expect(inspector(page)).to_contain_text(fact)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the request").click()
    request = json.loads(Path(download.value.path()).read_text())
    sent = next(each for each in site.provider.requests if each.model == "backup")
    assert [each["text"] for each in request["messages"]] == [m["content"] for m in sent.messages]
    assert request["tools"] == sent.body["tools"]

    inspector(page).get_by_role("button", name="PIIMiddleware[email] rewrote").click()
    expect(inspector(page).locator("del")).to_have_text("email, not stored")
    expect(inspector(page).locator("ins")).to_have_text("[REDACTED_EMAIL]")
    click_row(page, "backup")
    expect(inspector(page).get_by_role("heading", name="backup")).to_be_visible()

    click_row(page, "Metrics")
    expect(inspector(page).get_by_text("This hook changed nothing.")).to_be_in_viewport()
    expect(labels(page).filter(has_text="Metrics")).to_be_in_viewport()
    click_row(page, "HouseStyle")
    inspector(page).get_by_role("button", name="an error that began in gpt-4o-mini").click()
    expect(inspector(page)).to_contain_text("Error code: 429")
    assert "ada@example.com" not in page.content()


def test_the_other_views_work_in_a_narrow_dark_window(site, new_page):
    page = new_page(site.url(site.wrong), width=800, dark=True)
    page.get_by_label("Where did these words come from?").fill("10 bolts")
    page.keyboard.press("Enter")
    expect(inspector(page).get_by_role("button").first).to_contain_text("quote returned")

    page.get_by_role("tab", name="Graph").click()
    graph = page.get_by_test_id("stGraphVizChart")
    expect(graph).to_contain_text("inside Discounts")
    expect(graph.locator(".edge.taken")).to_have_count(12)

    page.get_by_role("tab", name="Tokens").click()
    expect(page.get_by_role("row").filter(has_text="backup")).to_contain_text("the agent1504264")
    expect(page.get_by_text("Total 362 in")).to_contain_text("no price for 1 call")

    page.get_by_role("tab", name="Context").click()
    expect(page.locator(".legend")).to_contain_text("Tool schemas")
    expect(page.get_by_role("row").filter(has_text="HouseStyle")).to_contain_text("added about")

    page.get_by_role("tab", name="State").click()
    expect(page.get_by_text("set by ModelCallLimitMiddleware").first).to_be_visible()

    page.get_by_role("tab", name="Firing order").click()
    expect(labels(page).filter(has_text="Round")).to_have_count(2)
    click_row(page, "Session")
    expect(inspector(page).get_by_role("heading", name="Session")).to_be_in_viewport()

    with page.expect_download() as download:
        page.get_by_role("button", name="JSON").click()
    assert Path(download.value.path()).read_bytes() == site.hookline.exports.run_json(
        site.wrong.run_id
    )


def test_the_page_follows_a_run_through_its_pause_to_its_end(site, new_page):
    gate = threading.Event()
    site.provider.reply(Reply(status=500, gate=gate), model="gpt-4o-mini")
    run = site.hookline.runs.start(site.agent, "A refund, please")
    page = new_page()
    page.goto(site.url(run))
    expect(account(page)).to_contain_text("gpt-4o-mini is running")
    gate.set()
    expect(account(page)).to_contain_text("paused the run for a person refund: waiting")
    expect(page.get_by_role("link", name="Waiting for 1 decision")).to_be_visible()
    site.hookline.approvals.approve(site.hookline.runs.wait(run.run_id).approvals[0].id)
    expect(account(page)).to_contain_text("refund: approved")
    expect(account(page)).to_contain_text("answered “Refunded A7.”")
    expect(labels(page).filter(has_text=re.compile("Waited .* for a person"))).to_have_count(1)
    expect(labels(page).filter(has_text="✕")).to_have_count(1)


def test_runs_are_found_by_the_filters_in_the_address(site, new_page):
    rows = '[class*="st-key-timeline-run-"]'
    plain = site.hookline.load(build(name="plain"))
    for number in range(21):
        site.hookline.ask(plain, f"Sum {number}", thread_id="sums")
    page = new_page(f"{site.root}/timeline")
    expect(page.get_by_role("heading", name="Sum 20")).to_be_visible()
    page.get_by_role("link", name="Earlier turn").click()
    expect(page.get_by_role("heading", name="Sum 19")).to_be_visible()

    page.goto(f"{site.root}/timeline?agent=plain&tool=add&status=completed&from=2020-01-01")
    expect(page.locator(rows)).to_have_count(20)
    page.get_by_role("button", name="Older").click()
    expect(page.locator(rows)).to_have_text([re.compile("Sum 0")])

    page.goto(f"{site.root}/timeline?middleware=Gone")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_role("button", name="middleware: Gone").click()
    expect(page.locator(rows)).to_have_count(20)
    page.get_by_label("Search").fill("bolts")
    page.keyboard.press("Enter")
    expect(page.locator(rows)).to_have_count(1)
    page.locator(rows).get_by_role("link").click()
    expect(account(page)).to_contain_text("Discounts")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("bolts")

    page.goto(f"{site.root}/timeline?from=yesterday")
    expect(page.get_by_text("from=yesterday, which is not a date")).to_be_visible()
    page.goto(f"{site.root}/timeline?run=gone")
    expect(page.get_by_text("There is no run 'gone'")).to_be_visible()


def test_markup_stays_text_and_a_trap_and_missing_usage_come_with_their_fixes(site, new_page):
    @m.before_model(name='<i>"Odd"')
    def odd(state, runtime):
        return {"messages": [HumanMessage(MARKUP)], "jump_to": "end"}

    site.provider.reply(MARKUP, model="quiet")
    graph = build(site.provider.model("quiet", stream_usage=False), [odd], name="odd")
    run = site.hookline.ask(site.hookline.load(graph), MARKUP)
    page = new_page(site.url(run))
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(account(page)).to_contain_text(f'<i>"Odd" added 1 message “{MARKUP}”')
    expect(labels(page).first).to_contain_text('<i>"Odd"')
    expect(inspector(page)).to_contain_text("Fix:")
    page.get_by_role("button", name="See where it happened").first.click()
    expect(inspector(page).locator(".hl-added .hl-text")).to_have_text(MARKUP)
    expect(inspector(page)).to_contain_text("Not taken")
    page.get_by_role("tab", name="Graph").click()
    expect(page.get_by_test_id("stGraphVizChart")).to_contain_text('<i>"Odd".before_model')
    page.get_by_role("tab", name="Tokens").click()
    expect(page.get_by_role("cell", name="not reported")).to_have_count(5)
    expect(page.get_by_text("reported no usage").first).to_contain_text("stream_usage=True")
    assert page.locator('img[src$=".png"]').count() == 0


def test_a_partial_run_and_an_injected_fault_say_what_they_are(site, new_page):
    builder = StateGraph(MessagesState)
    builder.add_node("reply", lambda state: {"messages": [("ai", "Hello")]})
    run = site.hookline.ask(site.hookline.load(builder.add_edge(START, "reply").compile()), "Hi")
    page = new_page(site.url(run, "view=Graph&span=x"))
    expect(page.get_by_text("Partial timeline.")).to_be_visible()
    expect(page.get_by_test_id("stGraphVizChart")).to_contain_text("reply")
    expect(inspector(page)).to_contain_text("no such span")

    agent = site.hookline.load(build(site.provider.model("steady"), [layer("One")], name="steady"))
    plan = Plan((Contender(), Contender(without="One")), ("Hi",), faults=(Fault("steady", "429"),))
    site.hookline.comparisons.run(agent, plan)
    page.goto(f"{site.root}/timeline?origin=comparison")
    page.locator(".st-key-timeline-runs").get_by_role("link").first.click()
    account(page).get_by_role("button", name="steady was made to fail with a 429").click()
    expect(inspector(page)).to_contain_text("A comparison injected this fault on purpose.")
