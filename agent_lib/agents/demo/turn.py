"""What a scripted model reads out of a request."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

READ_CHARACTERS = 4_000
"""The script looks for requests only in the start of a long message."""

Schema = dict[str, Any]

_FAILURE = re.compile(r"\b(simulate|pretend|fake)\b.{0,30}(rate.?limit|outage|fail)", re.I)
_SCHEMA_IN_PROMPT = re.compile(r"JSON Schema:\n(\{.*\})$", re.M)


@dataclass(frozen=True)
class Turn:
    messages: Sequence[BaseMessage]
    text: str
    """The user's latest message."""
    since: Sequence[BaseMessage]
    """What has followed it."""
    system: str
    tools: dict[str, Schema]
    """The parameters of each tool that may be called."""
    schema: Schema | None
    """The shape that the answer must have."""
    answer_tool: str | None
    """The tool through which a structured answer is given."""

    @classmethod
    def of(cls, messages: Sequence[BaseMessage], options: dict[str, Any]) -> Self:
        asked = [number for number, message in enumerate(messages) if _is_from_user(message)]
        system = "\n".join(m.text for m in messages if isinstance(m, SystemMessage))
        functions = [tool["function"] for tool in options.get("tools", ()) if "function" in tool]
        tools = {function["name"]: function.get("parameters", {}) for function in functions}
        schema, answer_tool = None, None
        if tools and options.get("tool_choice") == "any":
            # LangChain binds the tool of a structured answer last, and forces a call.
            answer_tool, schema = tools.popitem()
        elif response_format := options.get("response_format"):
            schema = response_format.get("json_schema", {}).get("schema", {"type": "object"})
        elif stated := _SCHEMA_IN_PROMPT.search(system):
            schema = json_object(stated[1])
        text = messages[asked[-1]].text[:READ_CHARACTERS].strip() if asked else ""
        since = messages[asked[-1] + 1 :] if asked else messages
        return cls(messages, text, since, system, tools, schema, answer_tool)

    @property
    def asks_for_failure(self) -> bool:
        return bool(_FAILURE.search(self.text)) and not self.is_summary_request

    @property
    def is_summary_request(self) -> bool:
        return len(self.messages) == 1 and '<message type="' in self.messages[0].text

    @property
    def rounds(self) -> int:
        """How many replies the model has already given in this turn."""
        return sum(isinstance(message, AIMessage) for message in self.since)

    @property
    def results(self) -> list[ToolMessage]:
        tool_messages = (m for m in self.since if isinstance(m, ToolMessage))
        return [m for m in tool_messages if not self.answer_tool or m.name != self.answer_tool]

    @property
    def earlier(self) -> Sequence[BaseMessage]:
        return self.messages[: max(0, len(self.messages) - len(self.since) - 1)]


def json_object(text: str) -> dict[str, Any] | None:
    """The JSON object that a text starts with."""
    try:
        value, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _is_from_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
