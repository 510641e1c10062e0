"""A system prompt that follows the thread's state and context."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from agent_lib.agents.context import context_values
from agent_lib.agents.middleware.request import ChangeRequest, Request, with_instructions

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
SHOWN_ITEMS = 20


class DynamicPrompt(ChangeRequest):
    """Adds a template to the system prompt of every model call.

    `{name}` stands for a context field or a state key, or is `{message_count}` or `{today}`.
    """

    def __init__(self, template: str) -> None:
        self.template = template

    def change(self, request: Request) -> Request:
        values = {
            "message_count": len(request.messages),
            "today": date.today().isoformat(),
            **request.state,
            **context_values(request.runtime.context),
        }
        return with_instructions(request, render(self.template, values))


def render(template: str, values: Mapping[str, Any]) -> str:
    # Unlike `str.format`, this leaves JSON in a prompt alone and reaches no attributes.
    return PLACEHOLDER.sub(lambda match: _text(values.get(match[1])), template)


def _text(value: Any) -> str:
    if value in (None, "", [], {}):
        return "(none)"
    if isinstance(value, list):
        return "\n".join(f"- {item}" for item in value[-SHOWN_ITEMS:])
    return str(value)
