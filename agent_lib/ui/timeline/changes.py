"""What one span changed, as diffs."""

from collections.abc import Sequence
from itertools import groupby

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.messages import Message
from agent_lib.records.spans import Change, Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.gists import message_text
from agent_lib.tracing.tree import public_changes
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import cards, charts

_PAGE_MESSAGES = 20
_JUMP_FIX = (
    'The graph follows `jump_to` only to "end", "model" or "tools", and only from a before or '
    "after hook that declares the target: `@hook_config(can_jump_to=[...])`."
)


def show(span: Span) -> None:
    repeated = any((change.attempt or 1) > 1 for change in span.changes)
    numbered = enumerate(public_changes(span))
    for place, changes in groupby(numbered, lambda pair: _place(span, pair[1], repeated)):
        if place:
            st.caption(place)
        for number, change in changes:
            _show(change, f"{span.id}-{number}")
    if private := [change for change in span.changes if change.private]:
        with st.expander(f"Its own bookkeeping: {formats.count(len(private), 'state key')}"):
            cards.show(*(cards.difference(c.key or "", c.before, c.after) for c in private))


def _place(span: Span, change: Change, repeated: bool) -> str:
    if span.kind == "guard":
        return ""
    subject = "tool" if span.hook == "wrap_tool_call" else "model"
    match change.direction:
        case "in":
            attempt = f", attempt {change.attempt}" if repeated and change.attempt else ""
            return f":material/arrow_forward: On the way in to the {subject}{attempt}"
        case "out":
            return f":material/arrow_back: On the way out from the {subject}"
    return ":material/database: In the agent's state"


def _show(change: Change, key: str) -> None:
    summary = excerpt(change.summary, 300)
    st.markdown(f"**{plain(summary[:1].upper() + summary[1:])}**")
    before, after = change.before, change.after
    match change.kind:
        case "messages_added" | "messages_removed" | "messages_rewritten" | "tool_result":
            cards.show(*_messages(before, after, key))
        case "messages_reordered":
            orders = (
                "\n".join(f"{m.role}: {excerpt(message_text(m), 60)}" for m in side)
                for side in (before, after)
            )
            cards.show(cards.difference("", *orders))
        case "tools" if isinstance(before, list):
            cards.show(cards.names(before, after))
        case "model" | "tool":
            cards.show(cards.names([before], [after]))
        case "jump" if change.taken:
            st.markdown(":green-badge[:material/check: Taken]")
        case "jump":
            st.markdown(f":red-badge[:material/block: Not taken] {_JUMP_FIX}")
        case "caught" if before:
            cards.show(cards.value("The error, which went no further", before))
        case "skipped" | "repeated" | "caught":
            pass
        case _ if before is not None or after is not None:
            cards.show(cards.difference(change.key or "", before, after))
    if change.kind == "state" and change.taken is False:
        st.caption("Add the key to the middleware's `state_schema` to keep it.")


def _messages(before: Sequence[Message], after: Sequence[Message], key: str) -> list[str]:
    if len(before) == len(after):
        pairs = charts.page_of(list(zip(before, after, strict=True)), _PAGE_MESSAGES, key)
        return [cards.rewrite(*pair) for pair in pairs]
    tones: list[tuple[Message, cards.Tone]] = [(each, "removed") for each in before]
    tones += [(each, "added") for each in after]
    return [cards.message(*pair) for pair in charts.page_of(tones, _PAGE_MESSAGES, key)]
