"""A chat message, readable without LangChain."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from agent_lib.records.attachments import kind_of

Role = Literal["user", "assistant", "tool", "system"]

_ROLES: dict[str, Role] = {
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
}
# The key under which a stored message lists what the scrubber took out of it.
WITHHELD = "hookline_withheld"
# The key in `response_metadata` of a message that Hookline wrote in the agent's place.
STAND_IN = "hookline_stand_in"

StandIn = Literal["partial", "not_run", "unknown", "failed", "result_lost"]


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str
    args: Any
    """The arguments, or their raw text if `error` is set."""
    error: str | None = None


@dataclass(frozen=True)
class Withheld:
    """A value that was not stored. `placeholder` stands where it stood."""

    kind: str
    placeholder: str


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    id: str | None = None
    name: str | None = None
    blocks: tuple[dict[str, Any], ...] = ()
    """Content blocks other than text, such as images and files."""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    failed: bool = False
    stand_in: StandIn | None = None
    """Why Hookline wrote this message, if the agent did not."""
    withheld: tuple[Withheld, ...] = ()
    ran_with: Any = None
    """In a transcript: the arguments behind this tool result, if not those the model proposed."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Read the fields of a LangChain message."""
        content = fields.get("content") or ""
        blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        typed = fields.get("type") == "human"
        files = [b for b in blocks if kind_of(b) == "text"] if typed else []
        extra = fields.get("additional_kwargs") or {}
        thoughts = [b for b in blocks if b.get("type") in ("reasoning", "thinking")]
        reasoning = [extra.get("reasoning_content"), *map(_thought, thoughts)]
        calls = [ToolCall(c.get("id"), c["name"], c["args"]) for c in fields.get("tool_calls", ())]
        calls += [
            ToolCall(c.get("id"), c.get("name") or "", c.get("args"), c.get("error") or "invalid")
            for c in fields.get("invalid_tool_calls", ())
        ]
        return cls(
            role=_ROLES.get(fields.get("type", ""), "user"),
            text=text_of([b for b in content if b not in files] if files else content),
            id=fields.get("id"),
            name=fields.get("name"),
            blocks=tuple(
                b for b in blocks if b in files or (b.get("type") != "text" and b not in thoughts)
            ),
            reasoning="".join(part for part in reasoning if isinstance(part, str)),
            tool_calls=tuple(calls),
            tool_call_id=fields.get("tool_call_id"),
            failed=fields.get("status") == "error",
            stand_in=(fields.get("response_metadata") or {}).get(STAND_IN),
            withheld=tuple(Withheld(*pair) for pair in fields.get(WITHHELD, ())),
        )


def text_of(content: str | list[Any]) -> str:
    """The text of a message's content, without its other blocks."""
    if isinstance(content, str):
        return content
    return "".join(
        block if isinstance(block, str) else str(block.get("text", ""))
        for block in content
        if isinstance(block, str) or block.get("type") == "text"
    )


def _thought(block: Mapping[str, Any]) -> Any:
    return block.get("reasoning") or block.get("thinking")
