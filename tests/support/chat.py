"""Driving the Chat page."""

import io
import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import settle

PDF = b"%PDF-1.4\n1 0 obj <<>> endobj\ntrailer <<>>\n%%EOF\n"


def png(image=None):
    buffer = io.BytesIO()
    (image or Image.new("RGB", (60, 40), "teal")).save(buffer, "PNG")
    return buffer.getvalue()


def install_agents(folder):
    """Put the agents of chatty.py in a folder, and give the target that loads them all."""
    shutil.copy(Path(__file__).with_name("chatty.py"), folder)
    graphs = {name: f"./chatty.py:{name}" for name in ("main", "backed", "blind", "brief")}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    return str(folder / "langgraph.json")


class Chat:
    def __init__(self, page):
        self.page = page
        self.box = page.get_by_test_id("stChatInputTextArea")
        self.sidebar = page.get_by_test_id("stSidebar")
        self.questions = page.get_by_label("Chat message from user")
        self.answers = page.get_by_label("Chat message from assistant")

    @property
    def thread_id(self):
        self.page.wait_for_url("**/?thread=*")
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]

    def button(self, name, within=None):
        # An icon's name comes first in the name of its button.
        buttons = (within or self.page).get_by_role("button")
        return buttons.filter(has=self.page.get_by_text(name, exact=True))

    def attach(self, **files):
        """`photo_png=data` attaches photo.png."""
        named = {name.replace("_", "."): data for name, data in files.items()}
        uploads = [{"name": n, "mimeType": "", "buffer": data} for n, data in named.items()]
        self.page.locator("input[type=file]").set_input_files(uploads)

    def send(self, text):
        self.box.fill(text)
        self.page.get_by_test_id("stChatInputSubmitButton").click()

    def ask(self, text, answer=None):
        """Send, and wait for the turn's end. By default the provider echoes."""
        self.send(text)
        self.finished(text if answer is None else answer)

    def finished(self, answer):
        last = self.answers.last.filter(has_text=answer)
        expect(last.get_by_role("link", name="Timeline")).to_be_visible()
        settle(self.page)

    def shows(self, *questions):
        expect(self.questions.get_by_test_id("stText")).to_have_text(list(questions))
        settle(self.page)
