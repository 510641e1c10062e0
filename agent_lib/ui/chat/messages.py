"""Drawing what was said: the user's words, the agent's steps and its answers.

Where `key` is None the run is live and is drawn over and over, so nothing may be a widget.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.messages import Message, StandIn, ToolCall
from agent_lib.records.wording import excerpt
from agent_lib.ui.chat.attachments import show_blocks
from agent_lib.ui.text import answer_markdown, plain, visible

FOLD_CHARACTERS = 4_000
ANSWER_CHARACTERS = 100_000
_STEPS = 30
_TODO_TOOL = "write_todos"
_STAND_INS: dict[StandIn | None, tuple[str, str]] = {
    "unknown": ("outcome unknown", ":material/help:"),
    "not_run": ("not run", ":material/block:"),
    "failed": ("failed", ":material/error:"),
    "result_lost": ("ran, but the turn ended", ":material/warning:"),
}
# LangChain's tool call limit answers the calls that it refuses with errors that begin so.
_OVER_LIMIT = ("Tool call limit exceeded. Do not", "Execution stopped before this tool call could")
_TODO_ICONS = {
    "completed": ":green[:material/check_circle:]",
    "in_progress": ":blue[:material/pending:]",
}


@dataclass(frozen=True)
class Step:
    call: ToolCall
    result: Message | None


def user_message(message: Message, key: str | None) -> None:
    folded_text(message.text, key, "message.txt")
    show_blocks(message.blocks, key)
    if message.withheld:
        kinds = ", ".join(dict.fromkeys(each.kind for each in message.withheld))
        st.caption(f":material/visibility_off: Redacted and not stored: {plain(kinds)}")


def replies(said: Sequence[Message], key: str | None, waiting: str) -> None:
    """`waiting` describes a tool call that has no result yet."""
    parts = list(enumerate(_parts(said)))
    if len(parts) > _STEPS:
        earlier = formats.count(len(parts) - _STEPS, "earlier step")
        if key is None:
            st.caption(earlier)
        if key is None or not st.toggle(f"Show {earlier}", key=f"{key}_steps"):
            parts = parts[-_STEPS:]
    for number, part in parts:
        part_key = key and f"{key}_{number}"
        if isinstance(part, Step):
            _step(part, part_key, waiting)
        else:
            _said(part, part_key)
    _todos(said)


def answer(text: str) -> None:
    st.markdown(answer_markdown(text[:ANSWER_CHARACTERS]), anchors=False)


def reasoning(text: str, key: str | None, label: str = "Reasoning") -> None:
    with st.expander(label, icon=":material/psychology:", type="step"):
        folded_text(text, key and f"{key}_reasoning", "reasoning.txt", limit=ANSWER_CHARACTERS)


def folded_text(text: str, key: str | None, file_name: str, limit: int = FOLD_CHARACTERS) -> None:
    if not text:
        return
    # Streamlit would strip the indentation of a text that begins with some.
    shown = "\N{WORD JOINER}" * text[0].isspace() + text[:limit]
    if len(text) <= limit:
        st.text(shown, width="stretch")
        return
    st.container(height=240).text(f"{shown}…", width="stretch")
    _the_rest(text, limit, key, file_name)


def arguments(args: Any) -> str:
    """On one line, for a label."""
    if isinstance(args, dict):
        return visible(excerpt(", ".join(f"{k}={_json(v)}" for k, v in args.items()), 70))
    return visible(excerpt(_json(args), 70))


def _parts(said: Sequence[Message]) -> Iterator[Message | Step]:
    """Each tool call is paired with a result that follows it, as providers repeat call ids."""
    paired: set[int] = set()
    for at, message in enumerate(said):
        if message.role == "tool":
            if at not in paired:
                yield Step(ToolCall(message.tool_call_id, message.name or "tool", None), message)
            continue
        if message.text or message.reasoning or message.blocks:
            yield message
        end = at + 1
        while end < len(said) and said[end].role == "tool":
            end += 1
        for call in message.tool_calls:
            free = (n for n in range(at + 1, end) if n not in paired)
            found = next((n for n in free if said[n].tool_call_id == call.id), None)
            if found is not None:
                paired.add(found)
            yield Step(call, None if found is None else said[found])


def _said(message: Message, key: str | None) -> None:
    if message.role != "assistant":
        label = f"The agent added a {message.role} message"
        with st.expander(label, icon=":material/note_add:", type="step"):
            user_message(message, key)
        return
    if message.reasoning:
        reasoning(message.reasoning, key)
    if message.stand_in == "unknown":
        st.warning(plain(message.text), icon=":material/help:")
    elif message.text:
        answer(message.text)
        _the_rest(message.text, ANSWER_CHARACTERS, key, "answer.md")
    show_blocks(message.blocks, key)
    if message.stand_in == "partial":
        st.caption(":material/content_cut: This answer was cut short.")


def _step(step: Step, key: str | None, waiting: str) -> None:
    call, result = step.call, step.result
    changed = result is not None and result.ran_with is not None
    args = result.ran_with if result and changed else call.args
    if result is None:
        note, icon = waiting, ":material/hourglass_top:"
    elif result.stand_in in _STAND_INS:
        note, icon = _STAND_INS[result.stand_in]
    elif result.failed and result.text.startswith(_OVER_LIMIT):
        note, icon = "not run: over the limit", ":material/block:"
    elif result.failed:
        note, icon = "returned an error", ":material/error:"
    else:
        note, icon = "", ":material/build:"
    label = f"**{plain(visible(excerpt(call.name, 80)) or 'tool')}**"
    if args and call.name != _TODO_TOOL:
        label += f" :gray[{plain(arguments(args))}]"
    for remark in filter(None, ["arguments changed" * changed, note]):
        label += f" :orange-badge[{remark}]"
    unknown = result is not None and result.stand_in == "unknown"
    with st.expander(label, icon=icon, type="step", expanded=unknown):
        if args is not None:
            _code("Ran with" if changed else "Arguments", args, key and f"{key}_args")
        if changed:
            _code("The model proposed", call.args, key and f"{key}_proposed")
        if result:
            st.caption("Written by Hookline" if result.stand_in else "Result")
            folded_text(result.text or "(no text)", key and f"{key}_result", "result.txt")
            show_blocks(result.blocks, key)


def _code(caption: str, value: Any, key: str | None) -> None:
    text = _json(value, indent=2)
    st.caption(caption)
    st.code(visible(text[:FOLD_CHARACTERS]), "json", wrap_lines=True)
    _the_rest(text, FOLD_CHARACTERS, key, "arguments.json")


def _the_rest(text: str, shown: int, key: str | None, file_name: str) -> None:
    if len(text) > shown and key:
        st.download_button(
            f"Download all {len(text):,} characters",
            lambda: text,
            file_name,
            key=f"{key}_download",
            on_click="ignore",
            icon=":material/download:",
            size="small",
        )


def _todos(said: Sequence[Message]) -> None:
    """The list as the turn last wrote it."""
    calls = [call for message in said for call in message.tool_calls if call.name == _TODO_TOOL]
    todos = calls[-1].args.get("todos") if calls and isinstance(calls[-1].args, dict) else None
    lines = [
        f"{_TODO_ICONS.get(str(todo.get('status')), ':gray[:material/circle:]')} "
        f"{plain(excerpt(str(todo.get('content')), 200))}"
        for todo in (todos if isinstance(todos, list) else ())
        if isinstance(todo, dict)
    ]
    if lines:
        st.container(border=True).markdown("\\\n".join(["**To do**", *lines]))


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)
