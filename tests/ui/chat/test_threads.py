import json

from playwright.sync_api import expect

from tests.support.chat import PDF, png


def test_search_rename_export_and_delete_with_a_second_tab_open(chat, open_chat):
    chat.ask("Plan a trip")
    chat.ask("我想去北京看长城")
    other = open_chat(f"thread={chat.thread_id}")

    chat.button("Rename").click()
    title = chat.page.get_by_role("dialog").get_by_label("Title")
    title.fill("Holiday *plans*")
    other.ask("Meanwhile")
    expect(chat.questions).to_have_count(3)
    expect(title).to_have_value("Holiday *plans*")
    chat.button("Save").click()
    expect(other.page.get_by_role("heading", name="Holiday *plans*")).to_be_visible()

    chat.box.fill("Meant for the holiday thread")
    chat.button("New chat").click()
    chat.shows()
    expect(chat.box).to_have_value("")
    chat.ask("Something else")
    chat.page.get_by_placeholder("Search threads").fill("北京")
    expect(chat.button("Something else", chat.sidebar)).to_have_count(0)
    chat.button("Holiday *plans*", chat.sidebar).click()
    chat.shows("Plan a trip", "我想去北京看长城", "Meanwhile")

    chat.button("Export").click()
    with chat.page.expect_download() as markdown:
        chat.button("Markdown: this branch").click()
    assert markdown.value.suggested_filename == "Holiday-plans.md"
    assert "我想去北京看长城" in markdown.value.path().read_text()
    with chat.page.expect_download() as data:
        chat.button("JSON: every branch").click()
    assert len(json.loads(data.value.path().read_text())["turns"]) == 3
    chat.page.keyboard.press("Escape")

    chat.button("Delete").click()
    chat.button("Delete for good").click()
    expect(chat.sidebar).to_contain_text("No thread holds all these words")
    expect(other.page.get_by_text("does not exist, or was deleted")).to_be_visible()
    other.shows()


def test_attachments_reach_the_model_and_come_back(chat, provider):
    provider.reply("Seen", "Seen again")
    chat.attach(photo_png=png(), paper_pdf=PDF, notes_txt="第一行 notes".encode())
    chat.ask("Look", "Seen")
    content = provider.requests[0].messages[-1]["content"]
    assert [block["type"] for block in content] == ["text", "image_url", "file", "text"]
    assert "第一行 notes" in content[3]["text"]
    chat.shows("Look")
    expect(chat.questions.get_by_role("img", name="photo.png")).to_be_visible()
    with chat.page.expect_download() as download:
        chat.button("paper.pdf").click()
    assert download.value.path().read_bytes() == PDF
    chat.button("Regenerate").click()
    chat.finished("Seen again")
    assert provider.requests[1].messages[-1]["content"] == content


def test_a_refused_attachment_is_named_and_the_message_is_kept(open_chat, provider):
    chat = open_chat("agent=blind")
    chat.attach(photo_png=png())
    chat.send("What is this")
    expect(chat.page.get_by_role("alert")).to_contain_text("cannot take images")
    assert provider.requests == []
    chat.button("Send without attachments").click()
    chat.finished("What is this")

    chat.attach(big_txt=b"x" * 50_001)
    chat.send("And this")
    expect(chat.page.get_by_role("alert")).to_contain_text("limits.attachment_bytes")
    expect(chat.page.get_by_text("And this")).to_be_visible()
    assert len(provider.requests) == 1
