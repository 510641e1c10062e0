"""The heart of a change in a few words: `amount: 100 → 1000`."""

import json
import operator
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from agent_lib.records.messages import Message, ToolCall, Withheld
from agent_lib.records.spans import Change
from agent_lib.records.wording import excerpt

_LENGTH = 70


def gist(change: Change) -> str:
    before, after = change.before, change.after
    match change.kind:
        case "messages_added":
            return quoted(message_text(after[0]))
        case "messages_removed":
            return quoted(message_text(before[0]))
        case "messages_rewritten" | "tool_result" if before and after:
            return _rewrite(before[0], after[0])
        case "tool_result" if after:
            return quoted(message_text(after[0]))
        case "system_prompt" | "settings" | "tool_args" | "structured_response" | "state":
            return _edit(before, after)
        case "response_format":
            return f"{before or 'none'} → {after or 'none'}"
    return ""


def quoted(text: str) -> str:
    return f"“{excerpt(text, _LENGTH)}”" if text.strip() else ""


def as_text(value: Any, indent: int | None = None) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=indent, default=repr)


def call_text(call: ToolCall) -> str:
    return f"{call.name}({as_text(call.args)})"


def message_text(message: Message) -> str:
    """A message's text, with a line for each attachment and tool call."""
    blocks = (f"[{block.get('type', 'block')}]" for block in message.blocks)
    return "\n".join(filter(None, [message.text, *blocks, *map(call_text, message.tool_calls)]))


def redactions(before: Message, after: Message) -> list[Withheld]:
    """What a rewrite removed. Storage never had those values, so both texts read the same."""
    return [each for each in before.withheld if each not in after.withheld]


def alike(old: Sequence[str], new: Sequence[str]) -> int:
    """How many items both begin with."""
    return sum(takewhile(bool, map(operator.eq, old, new)))


def _rewrite(before: Message, after: Message) -> str:
    if removed := redactions(before, after):
        return excerpt(", ".join(f"{each.kind} → {each.placeholder}" for each in removed), _LENGTH)
    return _edit(message_text(before), message_text(after))


def _edit(before: Any, after: Any) -> str:
    if isinstance(before, dict) and isinstance(after, dict):
        names = [name for name in before | after if before.get(name) != after.get(name)]
        edits = (f"{name}: {_edit(before.get(name), after.get(name))}" for name in names[:3])
        return excerpt(", ".join(edits), _LENGTH)
    if before == after:
        return ""
    if not (isinstance(before, str) and isinstance(after, str)):
        if before is None:
            return excerpt(as_text(after), _LENGTH)
        sides = (json.dumps(each, ensure_ascii=False, default=repr) for each in (before, after))
        return " → ".join(excerpt(side, _LENGTH // 2) for side in sides)
    old, new = _middles(before, after)
    if old.strip() and new.strip():
        return " → ".join(f"“{excerpt(each, _LENGTH // 2)}”" for each in (old, new))
    if old.strip() or new.strip():
        return f"+ {quoted(new)}" if new.strip() else f"− {quoted(old)}"
    return "whitespace only"


def _middles(before: str, after: str) -> tuple[str, str]:
    """Both texts without the whole words that they begin and end with alike."""
    start = _shared(before, after)
    before, after = before[start:], after[start:]
    end = _shared(before[::-1], after[::-1])
    return before[: len(before) - end], after[: len(after) - end]


def _shared(before: str, after: str) -> int:
    at = alike(before, after)
    if _in_word(before[at : at + 1]) or _in_word(after[at : at + 1]):
        while at and _in_word(before[at - 1]):
            at -= 1
    return at


def _in_word(character: str) -> bool:
    # Scripts from U+2E80 on have no spaces between their words.
    return character.isalnum() and character < "\u2e80"
