"""The Approvals page in Chromium. Runs are started from this process, as a script would."""

import csv
import re

import pytest
from playwright.sync_api import expect

from agent_lib import Hookline
from agent_lib.records.approvals import Decision
from tests.guarantees.processes import Process, asker
from tests.support.browser import Dashboard, settle
from tests.support.gated import STAGED, Gated
from tests.support.provider import Provider


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("approvals")
    with Provider() as provider:
        gated = Gated(folder, provider, ending=STAGED)
        with Dashboard("--agent", gated.target, "--db", "site.db", cwd=folder) as dashboard:
            yield gated, dashboard
            assert "Traceback" not in dashboard.output


@pytest.fixture
def gated(site):
    (site[0].folder / "executions.jsonl").unlink(missing_ok=True)
    return site[0]


@pytest.fixture
def url(site):
    return f"{site[1].url}/approvals"


@pytest.fixture
def hookline(gated):
    with Hookline(db=gated.folder / "site.db") as opened:
        yield opened
        for approval in opened.approvals.pending():
            opened.runs.close(approval.run_id)


@pytest.fixture
def ask(hookline, gated):
    agent = hookline.load(gated.target)
    return lambda text: hookline.ask(agent, text).approvals


def card(page, approval):
    return page.locator(f".st-key-queue-{approval.id}, .st-key-linked-{approval.id}")


def button(scope, label):
    return scope.get_by_role("button", name=re.compile(f"{label}$"))


def test_a_new_approval_appears_exactly_as_asked_and_shows_what_came_of_it(
    new_page, url, ask, gated
):
    page = new_page(url)
    expect(page.get_by_text("Nothing waits for a decision")).to_be_visible()
    [approval] = ask("wipe **a** :red[b] ![c](/c) <b>\u202etxt.exe")
    shown = card(page, approval)
    expect(shown.locator("code")).to_have_text(
        '{"to": "**a** :red[b] ![c](/c) <b>⟦U+202E⟧txt.exe"}'
    )
    expect(page.get_by_text("Approvals (1)")).to_be_visible()
    expect(button(shown, "Reject")).to_be_visible()
    expect(button(shown, "(Edit|Respond)")).to_have_count(0)

    shown.get_by_text("Conversation:").click()
    expect(shown).to_contain_text("User: wipe **a** :red[b] ![c](/c)")
    button(shown, "Approve").click()
    expect(shown).to_contain_text("Answer: Done: wiped **a**")
    expect(shown.locator("img")).to_have_count(0)
    assert len(gated.ran) == 1


def test_an_edit_outlasts_changes_to_the_queue_and_a_refusal(new_page, url, ask, hookline, gated):
    [above], [approval] = ask("send above"), ask("send a")
    page = new_page(url)
    shown = card(page, approval)
    button(shown, "Edit").click()
    field = shown.get_by_label("to", exact=True)
    field.fill("half ty")

    [later] = ask("send later")
    hookline.approvals.reject(above.id)
    expect(card(page, later)).to_be_visible()
    expect(card(page, above)).to_contain_text("Rejected by")
    settle(page)
    page.keyboard.type("ped")
    expect(field).to_have_value("half typed")

    button(shown, "Edit as JSON").click()
    text = shown.get_by_label("Arguments (JSON)")
    expect(text).to_have_value('{\n  "to": "half typed"\n}')
    text.fill('{"to": "z", "copies": "many"}')
    button(shown, "Run with these arguments").click()
    expect(shown).to_contain_text("copies: 'many' is not of type 'integer'")
    expect(text).to_have_value('{"to": "z", "copies": "many"}')

    text.fill('{"to": "z", "copies": 2}')
    button(shown, "Run with these arguments").click()
    expect(shown).to_contain_text("Answer:")
    assert gated.executions == [("send", {"to": "z", "copies": 2})]


def test_a_reply_being_typed_stays_when_its_card_would_move_to_another_page(
    new_page, url, ask, hookline, gated
):
    earlier = ask("; ".join(f"send {n}" for n in range(10)))
    [question] = ask("consult a")
    page = new_page(url)
    expect(card(page, question)).to_have_count(0)
    page.get_by_test_id("stPagination").get_by_text("2").click()
    shown = card(page, question)
    shown.get_by_label("Reply").fill("fal")

    hookline.approvals.reject(earlier[0].id)
    expect(card(page, earlier[1])).to_be_visible()
    settle(page)
    page.keyboard.type("se")
    expect(shown.get_by_label("Reply")).to_have_value("false")
    shown.get_by_text("Send as JSON").click()
    button(shown, "Send reply").click()
    expect(shown).to_contain_text("Answer:")
    assert gated.executions == [("consult", {"to": "a", "reply": False})]


def test_deciding_together_covers_only_what_was_ticked(new_page, url, ask, hookline, gated):
    a, b, other = ask("send a") + ask("send b") + ask("wipe c")
    page = new_page(url)
    page.get_by_label("Search the queue").fill("send")
    page.keyboard.press("Enter")
    button(page, "Select these 2").click()
    expect(button(page, "Approve 2 selected")).to_be_enabled()
    [unseen] = ask("send unseen")
    expect(card(page, unseen)).to_be_visible()

    button(page, "Approve 2 selected").click()
    for approval in (a, b):
        expect(card(page, approval)).to_contain_text("Answer:")
    assert sorted(gated.ran) == ["send a", "send b"]
    assert hookline.approvals.pending() == (other, unseen)


def test_the_slower_of_two_people_is_told_who_decided(page, url, ask, hookline, gated):
    [approval] = ask("send a")
    # With its timers stopped, the page cannot learn of the other decision before the click.
    page.add_init_script("window.setInterval = () => 0")
    page.goto(f"{url}?approval={approval.id}")
    expect(button(page, "Approve")).to_be_visible()
    hookline.approvals.decide_and_wait(approval.id, Decision("reject"), by="night shift")
    button(page, "Approve").click()
    expect(card(page, approval)).to_contain_text("already decided: reject, by night shift")
    assert gated.ran == []


def test_an_approval_of_an_agent_that_is_not_loaded_can_be_closed(
    new_page, url, hookline, provider, tmp_path
):
    absent = Gated(tmp_path, provider)
    run = hookline.ask(hookline.load(absent.file.rename("absent.py").name + ":graph"), "send a")
    page = new_page(f"{url}?approval={run.approvals[0].id}")
    button(page, "Approve").click()
    expect(page.get_by_text("is not loaded")).to_be_visible()
    button(page, "Close the run").click()
    expect(page.get_by_text("Closed by")).to_be_visible()
    assert (hookline.runs.get(run.run_id).status, absent.ran) == ("stopped", [])


def test_a_decision_stranded_by_a_crash_is_continued(new_page, url, gated):
    with Process(asker, gated.folder / "site.db", gated.target, "send a", "before send") as process:
        while process.receive()[0] != "held":
            pass
    page = new_page(url)
    button(page, "Continue").click()
    expect(page.get_by_text("Answer: Done: sent to a")).to_be_visible()
    assert gated.ran == ["send a"]


def test_the_history_is_searched_and_downloaded(new_page, url, ask):
    [approval], [other] = ask("send a"), ask("send b")
    page = new_page(url)
    card(page, approval).get_by_label("Reason").fill("Not on a Friday")
    button(card(page, approval), "Reject").click()
    expect(card(page, approval)).to_contain_text("Rejected by")
    button(card(page, other), "Respond").click()
    card(page, other).get_by_label("Response").fill("Sent by hand")
    button(card(page, other), "Send response").click()
    expect(card(page, other)).to_contain_text("Answered by")

    page.get_by_role("tab", name="History").click()
    page.get_by_label("Search the history").fill("friday")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 to 1.")).to_be_visible()
    with page.expect_download() as download:
        button(page.get_by_test_id("stDownloadButton"), "CSV").first.click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["id"], row["message"]) == (approval.id, "Not on a Friday")


def test_an_unknown_id_gets_a_message(new_page, url):
    page = new_page(f"{url}?approval=nothing")
    expect(page.get_by_text("There is no approval 'nothing'.")).to_be_visible()


def test_the_conversation_opens_from_a_field_that_is_being_typed_in(new_page, url, ask):
    [approval] = ask("send a")
    shown = card(new_page(url), approval)
    button(shown, "Edit").click()
    shown.get_by_label("to", exact=True).fill("z")
    shown.get_by_text("Conversation:").click()
    expect(shown).to_contain_text("User: send a")
    expect(shown.get_by_label("to", exact=True)).to_have_value("z")


def test_approving_together_leaves_out_a_card_being_edited(new_page, url, ask, gated):
    [a], [edited] = ask("send a"), ask("send b")
    page = new_page(url)
    button(card(page, edited), "Edit").click()
    expect(button(card(page, edited), "Cancel")).to_be_visible()
    button(page, "Select these 2").click()
    button(page, "Approve 2 selected").click()
    expect(card(page, edited)).to_contain_text("you are editing it")
    expect(card(page, a)).to_contain_text("Answer:")
    assert gated.ran == ["send a"]
