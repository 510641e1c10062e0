from playwright.sync_api import expect

from tests.support.browser import Dashboard
from tests.support.chat import Chat


def test_a_newcomer_chats_approves_opens_the_timeline_and_finds_it_all_after_a_restart(
    tmp_path, new_page
):
    written = tmp_path / ".hookline/workspace/todo.txt"
    with Dashboard(cwd=tmp_path) as dashboard:
        chat = Chat(page := new_page(dashboard.url))
        expect(page.get_by_text("The demo model is scripted.")).to_be_visible()
        page.get_by_text("Connect a real model").click()
        expect(page.get_by_text("HOOKLINE_MODEL")).to_be_visible()

        chat.button("Call a tool").click()
        chat.finished("391")
        expect(chat.answers).to_contain_text("demo (scripted) ·")
        chat.button("Approve a file write").click()
        chat.finished("waiting for a decision")
        assert not written.exists()
        chat.button("Approve").click()
        chat.finished("Regenerate")
        assert written.read_text() == "Buy milk"
        chat.button("Redact an email address").click()
        chat.finished("Redaction")
        expect(page.get_by_text("ada@example.com")).to_have_count(0)
        chat.button("Fall back to another model").click()
        chat.finished("demo-backup (scripted) ·")
        chat.ask('Save "Buy eggs" to todo.txt', "waiting for a decision")
        chat.answers.nth(1).get_by_role("link", name="Timeline").click()
        expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text("write_file")
        timeline = page.url

        page.close()
        dashboard.restart()
        page = new_page(timeline)
        expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text("write_file")
        page.get_by_role("link", name="Approvals (1)").wait_for()
        page.goto(dashboard.url)
        chat = Chat(page)
        chat.button("What is 17 * 23?", chat.sidebar).click()
        expect(chat.answers).to_have_count(5)
        expect(chat.answers.first).to_contain_text("391")
        chat.button("Approve").click()
        chat.finished("Regenerate")
        assert written.read_text() == "Buy eggs"

        chat.sidebar.get_by_role("combobox").click()
        page.get_by_role("option", name="briefer").click()
        chat.button("Staff hours").click()
        chat.finished("Structured response")
        expect(chat.answers).not_to_contain_text("Returning structured response")
    assert "Traceback" not in dashboard.output
