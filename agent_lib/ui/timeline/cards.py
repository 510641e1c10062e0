"""Messages and values as blocks of HTML. All text in them is escaped."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import streamlit as st

from agent_lib.records.messages import Message
from agent_lib.tracing.gists import as_text, message_text, redactions
from agent_lib.ui.timeline.diff import diff_html, escape, text_html

Tone = Literal["plain", "added", "removed", "error"]

_SIGNS = {"plain": "", "added": "+ ", "removed": "− ", "error": "✕ "}


def show(*cards: str) -> None:
    if cards:
        st.html("".join(cards))


def message(shown: Message, tone: Tone = "plain", number: int | None = None) -> str:
    body = text_html(message_text(shown)) or "<i>empty</i>"
    if shown.reasoning:
        body = f"<details><summary>Reasoning</summary>{text_html(shown.reasoning)}</details>{body}"
    return _card(f"{f'{number}. ' if number else ''}{_label(shown)}", body, tone)


def rewrite(before: Message, after: Message) -> str:
    old, new = message_text(before), message_text(after)
    removed = redactions(before, after)
    label = _label(after)
    if _label(before) != label and not removed:
        label = f"{_label(before)} → {label}"
    elif old == new and not removed:
        label += " · same text: only its metadata, reasoning or attachments changed"
    return _card(label, diff_html(old, new, removed))


def value(label: str, shown: Any, tone: Tone = "plain") -> str:
    return _card(label, text_html(as_text(shown, 2)), tone, data=not isinstance(shown, str))


def difference(label: str, before: Any, after: Any) -> str:
    if before is None or before == "":
        return value(label or "new", after, "added")
    body = diff_html(as_text(before, 2), as_text(after, 2))
    return _card(label, body, data=not isinstance(after, str))


def names(before: Sequence[str], after: Sequence[str]) -> str:
    """Two lists of names as one."""
    kept = [escape(name) if name in before else f"<ins>{escape(name)}</ins>" for name in after]
    gone = [f"<del>{escape(name)}</del>" for name in before if name not in after]
    return _card("", ", ".join([*gone, *kept]), data=True)


def facts(values: Mapping[str, str | None]) -> str:
    cells = (
        f'<div><div class="hl-label">{escape(name)}</div>{escape(text)}</div>'
        for name, text in values.items()
        if text
    )
    return f'<div class="hl-facts">{"".join(cells)}</div>'


def table(rows: Sequence[Mapping[str, str]]) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in rows[0])
    body = ("".join(f"<td>{escape(cell)}</td>" for cell in row.values()) for row in rows)
    return f'<table class="hl-table"><tr>{head}</tr><tr>{"</tr><tr>".join(body)}</tr></table>'


def _label(shown: Message) -> str:
    facts = [shown.role, shown.name, shown.failed and "error"]
    facts.append(shown.stand_in and "written by Hookline")
    if kinds := sorted({each.kind for each in shown.withheld}):
        facts.append(f"held {', '.join(kinds)} in the clear, which Hookline did not store")
    return " · ".join(fact for fact in facts if isinstance(fact, str) and fact)


def _card(label: str, body: str, tone: Tone = "plain", data: bool = False) -> str:
    head = f'<div class="hl-label">{_SIGNS[tone]}{escape(label)}</div>' if label else ""
    text = f'<div class="hl-text{" hl-data" if data else ""}">{body}</div>'
    return f'<div class="hl-card hl-{tone}">{head}{text}</div>'
