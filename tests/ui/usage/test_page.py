import csv
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agent_lib import Hookline
from tests.support.browser import Dashboard, settle
from tests.support.provider import Provider, Reply
from tests.support.traps import DOWN, PAY, Bench

ODD = "=1+1 <b>:red[x]</b> $a$"


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usage")
    with Hookline(db=folder / "usage.db") as hookline, Provider() as provider:
        bench = Bench(hookline, provider)
        bench.load(bench.fallback(), model=provider.model("gpt-4o"), name="clerk")
        provider.reply(PAY, Reply("Done", input_tokens=1000, output_tokens=100), DOWN)
        bench.ask("First question")
        bench.ask("Second question")
        bench.load(model=provider.model(ODD, stream_usage=False), name="mute")
        bench.ask("Third question")
        hookline.ask("assistant", "Fourth question")
    with Dashboard("--db", "usage.db", cwd=folder) as served:
        yield served


def metric(page, label):
    tile = page.get_by_test_id("stMetric").filter(has=page.get_by_text(label, exact=True))
    return tile.get_by_test_id("stMetricValue")


def test_totals_say_what_they_leave_out(dashboard, new_page):
    page = new_page(f"{dashboard.url}/usage")
    expect(metric(page, "Runs")).to_have_text("4")
    expect(metric(page, "Fell back")).to_have_text("25%")
    expect(metric(page, "Cost")).to_have_text("≥ $0.0036")
    expect(page.get_by_text("1 of 6 model calls went to a scripted model")).to_be_visible()
    expect(page.get_by_text("No price for 1 call to backup")).to_be_visible()
    page.get_by_text(f"Tokens not reported for 1 call to {ODD}").click()
    expect(page.get_by_text("stream_usage=True")).to_be_visible()

    page.goto(f"{dashboard.url}/usage?agent=mute")
    expect(metric(page, "Input tokens")).to_have_text("not reported")
    expect(page.get_by_text("Tokens: nothing was reported")).to_be_visible()


def test_every_chart_and_table_draws(dashboard, new_page):
    page = new_page(f"{dashboard.url}/usage", width=800)
    for measure, series in (
        ("Runs", "Not failed"),
        ("Cost", "gpt-4o"),
        ("Latency", "p95"),
        ("Errors and fallbacks", "Fell back"),
        ("Tokens", "backup"),
    ):
        page.get_by_test_id("stButtonGroup").get_by_text(measure, exact=True).click()
        expect(page.locator(".legendtext").get_by_text(series, exact=True)).to_be_visible()
    for tab, cell in (
        ("Agent", "clerk"),
        ("Tool", "pay"),
        ("Middleware", "ModelFallbackMiddleware"),
        ("Caller", "Answers of clerk"),
        ("Period", f"{date.today():%Y-}"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator("td", has_text=cell).first).to_be_attached()
    assert "Traceback" not in dashboard.output


def test_a_row_leads_to_its_runs(dashboard, new_page):
    page = new_page(f"{dashboard.url}/usage")
    link = page.locator("td", has_text="model=backup").text_content()
    page.goto(dashboard.url + link)
    expect(page.get_by_text("Second question").first).to_be_visible()
    settle(page)
    expect(page.get_by_text("First question")).to_have_count(0)


def test_the_csv_is_exact_and_holds_no_formula(dashboard, new_page):
    page = new_page(f"{dashboard.url}/usage")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    rows = {row["model"]: row for row in csv.DictReader(lines)}
    assert (rows["gpt-4o"]["input_tokens"], rows["gpt-4o"]["cost_usd"]) == ("1010", "0.003575")
    assert (rows[f"'{ODD}"]["input_tokens"], rows[f"'{ODD}"]["calls_without_tokens"]) == ("", "1")


def test_an_empty_page_says_what_to_do(dashboard, new_page):
    page = new_page(f"{dashboard.url}/usage?comparisons=true")
    expect(page.get_by_text("No comparisons yet")).to_be_visible()
    expect(page.get_by_role("link", name="Compare models")).to_be_visible()
