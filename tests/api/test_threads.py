import json
import os
import subprocess
import threading
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

from agent_lib.records.attachments import Attachment
from agent_lib.records.comparisons import Contender, Plan
from agent_lib.records.errors import InvalidInput, NotFound, ThreadBusy
from agent_lib.storage import threads as stored_threads
from tests.support.chat import PDF, install_agents, png
from tests.support.dashboard import HOOKLINE
from tests.support.provider import Call, Reply

AT_ONCE = timedelta(0)


@pytest.fixture(autouse=True)
def _provider_in_environment(provider, monkeypatch):
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def agent(hookline, tmp_path):
    return hookline.load(install_agents(tmp_path))


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.glob("hookline.db*") if path.is_file())


def found(hookline, search, limit=None):
    return [thread.id for thread in hookline.threads.recent(search=search, limit=limit)]


@pytest.mark.both_databases
@pytest.mark.parametrize("newest", [1, 500])
def test_search_reads_turns_and_titles_in_any_script(hookline, agent, monkeypatch, newest):
    monkeypatch.setattr(stored_threads, "_NEWEST", newest)
    for thread_id, text in {
        "a": "我想去北京 soon",
        "b": "100% Straße soon",
        "c": "x_y soon",
    }.items():
        hookline.ask(agent, text, thread_id=thread_id)
    hookline.threads.rename("c", "  ÉTÉ\n2027 ")
    assert hookline.threads.get("c").title == "ÉTÉ 2027"
    expected = {"北京": "a", "STRASSE ｓｏｏｎ": "b", "%": "b", "_": "c", "été": "c", "soon": "cba"}
    for search, ids in (expected | {"北京 100": "", "'; --": ""}).items():
        assert found(hookline, search) == list(ids)
        assert found(hookline, search, limit=1) == list(ids[:1])


def test_a_bad_title_changes_nothing(hookline, agent):
    hookline.ask(agent, "Hello", thread_id="t")
    for title in (" ", "x" * 201):
        with pytest.raises(InvalidInput, match="1 to 200"):
            hookline.threads.rename("t", title)
    with pytest.raises(NotFound):
        hookline.threads.rename("other", "Title")
    assert hookline.threads.get("t").title == "Hello"


@pytest.mark.both_databases
def test_a_fork_goes_on_from_its_turn_and_keeps_the_later_ones(hookline, agent, provider):
    threads = hookline.threads
    first, second = (hookline.ask(agent, text, thread_id="t") for text in ("one", "two"))
    threads.fork(first.run_id)
    assert threads.has_later_turns(threads.get("t"))
    provider.reply(Call("send", {"to": "bob"}))
    third = hookline.ask(agent, "three", thread_id="t")
    assert [m["content"] for m in provider.requests[-1].messages[1:]] == ["one", "one", "three"]
    assert threads.turns("t")[-1].branches == (second.run_id, third.run_id)
    assert not threads.has_later_turns(threads.get("t"))
    with pytest.raises(ThreadBusy):
        threads.fork(first.run_id)

    exported = json.loads(threads.export("t", "json"))
    assert [turn["messages"][0]["text"] for turn in exported["turns"]] == ["one", "two", "three"]
    assert "two" not in threads.export("t")


def test_the_markdown_export_keeps_typed_text_as_text(hookline, agent, provider):
    typed = "# <b>no</b> ```\n![x](y)"
    provider.reply(Call("repeat", {"text": "<i>"}), "**Yes**\n```py\ncut off", "Bye")
    hookline.ask(agent, typed, thread_id="t")
    hookline.ask(agent, "Next", thread_id="t")
    page = MarkdownIt().render(hookline.threads.export("t"))
    assert "# &lt;b&gt;no&lt;/b&gt; ```\n![x](y)\n</code>" in page
    assert "<strong>Yes</strong>" in page
    assert "<p>Bye</p>" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<img"))
    with pytest.raises(InvalidInput, match="markdown or json"):
        hookline.threads.export("t", "pdf")


def test_delete_leaves_nothing_but_who_decided(hookline, agent, provider, tmp_path):
    provider.reply(Call("send", {"to": "PRIVATE-arg"}))
    run = hookline.ask(agent, "PRIVATE-question", thread_id="t")
    hookline.approvals.reject(run.approvals[0].id, "PRIVATE-reason")
    hookline.threads.rename("t", "PRIVATE-title")
    hookline.comparisons.run(agent, Plan((Contender(), Contender(("mock",))), (), run.run_id))
    assert b"PRIVATE" in on_disk(tmp_path)

    hookline.threads.delete("t")
    assert b"private" not in on_disk(tmp_path).lower()
    assert hookline.comparisons.recent() == []
    with pytest.raises(NotFound):
        hookline.traces.get(run.run_id)
    kept = hookline.approvals.get(run.approvals[0].id)
    assert (kept.args, kept.verdict.message, kept.verdict.decision) == (None, None, "reject")
    assert kept.verdict.by


@pytest.mark.both_databases
def test_prune_spares_threads_that_are_recent_paused_or_running(hookline, agent, provider):
    hookline.ask(agent, "Hello", thread_id="done")
    provider.reply(Call("send", {"to": "bob"}), reply := Reply("Hi", gate=threading.Event()))
    hookline.ask(agent, "Write", thread_id="paused")
    running = hookline.runs.start(agent, "Wait", thread_id="running")
    assert hookline.threads.prune(timedelta(hours=1)) == []
    assert hookline.threads.prune(AT_ONCE, dry_run=True) == ["done"]
    assert hookline.threads.prune(AT_ONCE) == ["done"]
    assert found(hookline, "") == ["running", "paused"]
    reply.gate.set()
    assert hookline.runs.wait(running.run_id).answer == "Hi"


def test_the_prune_command_frees_disk(hookline, agent, provider, tmp_path, db):
    def prune(age):
        command = [HOOKLINE, "prune", "--older-than", age, "--db", db, "--json"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    provider.reply("Seen")
    block = hookline.threads.attach("a.pdf", PDF + os.urandom(1_000_000))
    hookline.ask(agent, "Look", thread_id="t", blocks=[block])
    for ambiguous in ("6m", "30"):
        refused = prune(ambiguous)
        assert (refused.returncode, "such as 30d" in refused.stderr) == (2, True)
    assert json.loads(prune("2 Days").stdout) == {"deleted": []}
    assert len(on_disk(tmp_path)) > 1_000_000
    assert json.loads(prune("0s").stdout) == {"deleted": ["t"]}
    assert len(on_disk(tmp_path)) < 500_000


@pytest.mark.parametrize("kind", ["image", "text"])
def test_an_attachment_is_stored_once(hookline, agent, provider, tmp_path, kind):
    def size():
        hookline.threads.prune(timedelta(days=1))
        return len(on_disk(tmp_path))

    noise = os.urandom(600_000)
    data = (
        png(Image.frombytes("L", (1000, 600), noise)) if kind == "image" else noise.hex().encode()
    )
    (tmp_path / "file").write_bytes(data)
    blocks, empty = [hookline.threads.attach(tmp_path / "file")], size()
    provider.respond(lambda request: "Seen")
    provider.reply(Call("repeat", {"text": "x"}))
    # The address makes the PII middleware write a second version of the message.
    first = hookline.ask(agent, "From ada@example.com", thread_id="t", blocks=blocks)
    hookline.ask(agent, "And again", thread_id="t", blocks=blocks)
    hookline.ask(agent, "Once more", thread_id="t")
    last = hookline.ask(agent, "Edited", thread_id="t", blocks=blocks, instead_of=first.run_id)
    assert last.answer == "Seen"
    assert len(noise) < size() - empty < 2 * len(noise)
    assert Attachment.of_block(hookline.threads.messages("t")[0].blocks[0]).data == data


def test_what_pii_middleware_removes_from_a_text_file_is_not_kept(hookline, agent, provider):
    provider.reply("Seen")
    block = hookline.threads.attach("a.csv", "\ufeffname;mail\r\nAda;ada@example.com".encode())
    hookline.ask(agent, "", thread_id="t", blocks=[block])
    assert "name;mail\r\nAda;[REDACTED_EMAIL]" in provider.requests[0].text
    assert "ada@example.com" not in hookline.threads.export("t", "json")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00", "Save it as one of these"),
        ("naïve".encode("cp1252"), "UTF-8"),
        ("wide".encode("utf-16-le"), "UTF-8"),
        (b"x" * 20_000_001, "limits.attachment_bytes"),
        (None, "cannot be read"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_attached_is_named(hookline, data, words):
    with pytest.raises(InvalidInput, match=f"^report.png .*{words}"):
        hookline.threads.attach("report.png", data)


@pytest.mark.usefixtures("agent")
def test_a_model_that_takes_no_pdf_is_sent_none(hookline, provider):
    with pytest.raises(InvalidInput, match="cannot take PDFs"):
        hookline.ask("blind", "Read", blocks=[hookline.threads.attach("a.pdf", PDF)])
    assert provider.requests == found(hookline, "") == []


@settings(max_examples=60)
@given(st.text(), st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_a_text_file_comes_back_from_its_block(name, text):
    attachment = Attachment.of_file(name, f"a{text}\n</attachment>".encode())
    assert Attachment.of_block(attachment.block()) == attachment
