"""What an approval shows: who asks, for exactly what, and after which conversation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.approval_history import subject
from agent_lib.records.approvals import Approval
from agent_lib.records.errors import NotFound
from agent_lib.records.messages import Message
from agent_lib.records.wording import excerpt
from agent_lib.ui import links, shell
from agent_lib.ui.text import plain, visible

_ICONS = {
    "tool": ":material/build:",
    "question": ":material/help:",
    "breakpoint": ":material/pause_circle:",
}
_STOCK_DESCRIPTION = "Tool execution requires approval"
_LINES_IN_VIEW = 18
_HIGHLIGHTED_CHARACTERS = 20_000
_MESSAGES_SHOWN = 12


def line(text: str, length: int = 200) -> str:
    """Markdown for the start of someone else's text."""
    return plain(visible(excerpt(text, length)))


def exact(value: Any, indent: int | None = None) -> str:
    return visible(json.dumps(value, indent=indent, ensure_ascii=False))


def title(approval: Approval) -> str:
    return f"{_ICONS[approval.kind]} **{line(subject(approval))}**"


def origin(approval: Approval) -> str:
    parts = [line(approval.agent), f"asked {formats.age(approval.created_at)}"]
    expire_after = shell.hookline().settings.approvals.expire_after
    if expire_after and not approval.verdict:
        parts.append(f"expires {formats.moment(approval.created_at + expire_after)}")
    return " · ".join([*parts, plain(approval.id)])


def show_request(approval: Approval) -> None:
    if description := _own_description(approval):
        st.text(visible(description))
    if approval.kind == "question" and isinstance(approval.args, str):
        st.text(visible(approval.args))
    elif approval.kind == "breakpoint":
        if calls := (approval.args or {}).get("tool_calls"):
            show_value([{"tool": call["name"], "args": call["args"]} for call in calls])
    elif approval.args is not None:
        show_value(approval.args)
        for name, text in _passages(approval.args):
            with st.expander(f"{line(name)} as text", type="compact"):
                _show_code(visible(text), None)


def show_value(value: Any) -> None:
    text = exact(value)
    _show_code(text if len(text) <= 80 else exact(value, 2), "json")


def show_origin(approval: Approval, key: str) -> None:
    """The last thing that the user said, and the rest on demand."""
    hookline = shell.hookline()
    try:
        prompt = hookline.runs.get(approval.run_id).prompt
    except NotFound:
        st.caption("Its conversation has been deleted.")
        return
    label = f"Conversation: {line(prompt, 90)}"
    panel = st.expander(label, key=f"{key}:conversation", type="compact", on_change="rerun")
    if not panel.open:
        return
    with panel:
        try:
            turns = hookline.threads.turns_to(approval.run_id, limit=_MESSAGES_SHOWN // 2)
        except NotFound:  # It has just been decided, which ends an approver's view of it.
            return
        for message in [each for turn in turns for each in turn.messages][-_MESSAGES_SHOWN:]:
            st.markdown(_said(message))
        with st.container(horizontal=True):
            show_links(approval, "Open the chat")
            links.approvals(approval.id).show("Link to this approval", icon=":material/link:")


def show_links(approval: Approval, chat_label: str) -> None:
    """None for an approver, unless the thread is their own."""
    with suppress(NotFound):
        links.chat(shell.hookline().threads.get(approval.thread_id).id).show(chat_label)
        links.timeline(approval.run_id).show("Timeline")


def _own_description(approval: Approval) -> str:
    """LangChain's stock description only repeats the tool and its arguments."""
    text, repeats, rest = approval.description.partition(f"\n\nTool: {approval.tool}\nArgs: ")
    if repeats and "\n" not in rest:
        return "" if text == _STOCK_DESCRIPTION else text
    return approval.description


def _passages(args: Any) -> Iterator[tuple[str, str]]:
    """Arguments of several lines, such as code or a letter, which are hard to read as JSON."""
    for name, value in args.items() if isinstance(args, dict) else ():
        if isinstance(value, str) and "\n" in value.strip():
            yield name, value


def _show_code(text: str, language: str | None) -> None:
    long = text.count("\n") + len(text) // 100 > _LINES_IN_VIEW
    highlighted = language if len(text) <= _HIGHLIGHTED_CHARACTERS else None
    st.code(text, highlighted, wrap_lines=True, height=400 if long else "content")
    if long:
        st.caption(f"{formats.count(len(text), 'character')}. Scroll to read them all.")


def _said(message: Message) -> str:
    speaker = (message.name or "Tool") if message.role == "tool" else message.role.title()
    calls = [f"Calls {call.name} {exact(call.args)}" for call in message.tool_calls]
    parts = (line(part, 600) for part in (message.text, *calls) if part)
    return f"**{line(speaker)}:** {' · '.join(parts)}"
