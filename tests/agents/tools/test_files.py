from pathlib import Path

import pytest

from agent_lib.agents.tools import Workspace


def call(name, **args):
    tool = Workspace("files").tool(name)
    return tool.invoke({"type": "tool_call", "name": name, "id": "1", "args": args})


def test_a_file_is_written_listed_read_and_deleted():
    assert call("list_files").text == "The workspace is empty."
    call("write_file", path="notes/今天.txt", content="你好")

    assert call("list_files").text == "notes/今天.txt"
    assert call("read_file", path="notes/今天.txt").text == "你好"
    assert "replacing" in call("write_file", path="notes/今天.txt", content="").text
    call("delete_file", path="notes/今天.txt")
    assert "No such file" in call("read_file", path="notes/今天.txt").text


@pytest.mark.parametrize("name", ["read_file", "write_file", "delete_file"])
@pytest.mark.parametrize(
    "path",
    ["../outside.txt", "{here}/outside.txt", "link.txt", "up/outside.txt", ".env", "", "a\0"],
)
def test_nothing_outside_or_hidden_is_reached(name, path, tmp_path):
    Path("files").mkdir()
    kept = [Path("outside.txt"), Path("files/.env")]
    for file in kept:
        file.write_text("private")
    Path("files/link.txt").symlink_to(tmp_path / "outside.txt")
    Path("files/up").symlink_to(tmp_path)

    result = call(name, path=path.format(here=tmp_path), content="changed")

    assert result.status == "error"
    assert "private" not in result.text
    assert [file.read_text() for file in kept] == ["private"] * 2


@pytest.mark.parametrize("content", ["x" * 1_000_001, "\ud800"], ids=["too long", "not text"])
def test_a_refused_write_leaves_the_file_as_it_was(content):
    call("write_file", path="a.txt", content="kept")

    assert call("write_file", path="a.txt", content=content).status == "error"
    assert Path("files/a.txt").read_text() == "kept"


def test_a_byte_order_mark_is_dropped_and_another_encoding_is_named():
    Path("files").mkdir()
    Path("files/a.txt").write_text("é", "utf-8-sig")
    Path("files/b.txt").write_text("é", "utf-16")

    assert call("read_file", path="a.txt").text == "é"
    assert "not UTF-8" in call("read_file", path="b.txt").text
