"""The Agents page in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agent_lib import Hookline
from tests.support.browser import Dashboard, settle

EXAMPLE = Path(__file__).parents[3] / "examples" / "support_agent.py"


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    with Dashboard("--agent", f"{EXAMPLE}:agent", "--db", "app.db", cwd=folder) as started:
        yield started


@pytest.fixture
def hookline(dashboard):
    with Hookline(db=dashboard.cwd / "app.db") as opened:
        yield opened


def test_reordering_two_middleware_changes_the_hook_order_and_the_next_run(
    dashboard, new_page, hookline
):
    page = new_page(f"{dashboard.url}/agents?agent=guarded")
    page.get_by_role("button", name="Duplicate").click()
    page.get_by_role("textbox", name="Name").fill("mine")
    page.get_by_role("button", name="Create").click()
    expect(page).to_have_url(re.compile("agent=mine"))
    expect(page.get_by_text("Version 1")).to_be_visible()
    order = page.locator(".st-key-hook-order")
    expect(order).to_contain_text("PIIMiddleware[email] → PIIMiddleware[credit_card]")
    settle(page)

    row = page.locator('[class*="st-key-entry-"]', has_text="credit_card")
    row.get_by_role("button", name="arrow_upward").click()

    expect(order).to_contain_text("PIIMiddleware[credit_card] → PIIMiddleware[email] → PIIMidd")
    expect(order).to_contain_text("PIIMiddleware[credit_card] › PIIMiddleware[email]")
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    page.get_by_role("button", name="Save as new version").click()
    expect(page.get_by_text("Version 2 ·")).to_be_visible()
    spans = hookline.traces.get(hookline.ask("mine", "Say hi").run_id).spans
    fired = [span.name for span in spans if span.hook == "before_model"]
    assert fired[:2] == ["PIIMiddleware[credit_card]", "PIIMiddleware[email]"]

    page.get_by_role("textbox", name="System prompt").fill("Be brief.")
    page.get_by_role("button", name="Save as new version").click(delay=300)
    expect(page.get_by_text("Version 3 ·")).to_be_visible()

    page.get_by_role("tab", name="Versions").click()
    page.get_by_role("button", name="Load into the editor").last.click()
    expect(order).to_contain_text("PIIMiddleware[email] → PIIMiddleware[credit_card] → PIIMidd")

    page.get_by_role("link", name="Usage").click()
    expect(order).to_have_count(0)
    settle(page)
    page.get_by_role("link", name="Agents").click()
    expect(page).to_have_url(re.compile("agents.agent=mine"))


def test_a_bad_option_is_named_and_the_mended_draft_is_exported(dashboard, new_page):
    page = new_page(f"{dashboard.url}/agents?agent=assistant")
    page.get_by_role("combobox", name="Add middleware").fill("Trim")
    page.get_by_role("option", name="Trim messages").click()
    keep = page.get_by_role("spinbutton", name="Keep")
    keep.fill("0")
    keep.press("Enter")
    expect(page.get_by_text("middleware[3].keep: Input should be greater than 0")).to_be_visible()

    keep.fill("7")
    keep.press("Enter")
    expect(page.locator(".st-key-hook-order")).to_contain_text("TrimMessages")
    page.get_by_role("tab", name="Python").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as Python").click()

    assert 'TrimMessages(keep=7, unit="messages")' in Path(download.value.path()).read_text()


def test_a_trap_is_reported_before_saving(dashboard, new_page, hookline):
    summary = {"type": "summarization", "trigger_tokens": 4000}
    hookline.agents.save("trapped", {"middleware": ["pii", summary]})
    page = new_page(f"{dashboard.url}/agents?agent=trapped")
    expect(page.get_by_text("The checks found nothing")).to_be_visible()

    page.get_by_role("button", name="arrow_downward").first.click()

    expect(page.get_by_test_id("stAlert")).to_contain_text("SummarizationMiddleware")


def test_a_users_own_agent_is_read_only(dashboard, new_page):
    page = new_page(f"{dashboard.url}/agents")

    expect(page.locator(".st-key-hook-order")).to_contain_text(
        "HumanInTheLoopMiddleware → ReplyBudget"
    )
    expect(page.get_by_text("Refund an order.")).to_be_visible()
    expect(page.get_by_role("button", name="Save as new version")).to_have_count(0)


def test_a_memory_is_shown_as_text_and_deleted(dashboard, new_page, hookline):
    for fact in ("I like :red[tea]", *(f"fact {number}" for number in range(20))):
        hookline.ask("assistant", f"Remember that {fact}")
    page = new_page(f"{dashboard.url}/agents")
    page.get_by_role("tab", name="Memories").click()
    page.get_by_role("button", name="Page 2").click()
    expect(page.get_by_text("I like :red[tea]")).to_be_visible()
    settle(page)

    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("fact 19")).to_be_visible()
    assert len(hookline.memories.list()) == 20
    page.get_by_role("button", name="Delete all").click()
    page.get_by_role("button", name="Erase them").click()

    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    assert hookline.memories.list() == []
