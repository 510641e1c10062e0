"""Forms for a thread's context and initial state, made from the agent's own schemas."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import streamlit as st
from pydantic import BaseModel, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from agent_lib.ui.schema_form import schema_form

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

Values = dict[str, Any]


def thread_setup(
    agent: "Agent", current_context: Values | None, key: str
) -> tuple[Values | None, Values | None]:
    """Draw the forms, and return the context and the state to send. Each is None if empty."""
    context_schema, state_schema = schemas_of(agent)
    key = f"{key}:{agent.name}:{agent.version}"
    given = (agent.context if current_context is None else current_context) or {}
    if context_schema and context_schema.get("additionalProperties") is False:
        # A field that a newer version of the agent has dropped could not be cleared in the form.
        given = {k: v for k, v in given.items() if k in context_schema.get("properties", ())}
    context = state = None
    if context_schema is not None or given:
        st.caption("Context: tools and middleware can read it on every turn of this thread.")
        context = dict(schema_form(context_schema, given, f"{key}:context"))
        # An empty context gives the schema's defaults. With required fields it would be refused.
        if not context and (context_schema or {}).get("required"):
            context = None
    if state_schema["properties"]:
        st.caption("Initial state: sent once, with the next message.")
        state = dict(schema_form(state_schema, {}, f"{key}:state")) or None
    elif context_schema is None and not given:
        st.caption("This agent declares no context, and no state besides its messages.")
    return context, state


@lru_cache(maxsize=32)
def schemas_of(agent: "Agent") -> tuple[Values | None, Values]:
    """The JSON Schemas of the agent's context, if it has one, and of the state that it takes."""
    context = agent.graph.context_schema
    builder = getattr(agent.graph, "builder", None)
    channels = builder.schemas[builder.input_schema] if builder else {}
    state: Values = {"type": "object", "properties": {}, "$defs": {}}
    for name, channel in channels.items():
        if name != "messages":
            field = _schema(getattr(channel, "UpdateType", Any))
            state["$defs"] |= field.pop("$defs", {})
            state["properties"][name] = field
    return None if context is None else _schema(context), state


class _Lenient(GenerateJsonSchema):
    """A field that JSON cannot express, such as a client object, takes any value."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Values:
        return {}


def _schema(kind: Any) -> Values:
    with suppress(PydanticUserError, NameError):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind.model_json_schema(schema_generator=_Lenient)
        return TypeAdapter(kind).json_schema(schema_generator=_Lenient)
    # Such as a dataclass with a field of the user's own class, or `typing.TypedDict` on 3.11.
    hints = getattr(kind, "__annotations__", {})
    plain = {str: "string", int: "integer", float: "number", bool: "boolean"}
    types = {k: v for kind, v in plain.items() for k in (kind, kind.__name__)}
    fields = {name: {"type": types[h]} if h in types else {} for name, h in hints.items()}
    required = getattr(kind, "__required_keys__", [n for n in hints if not hasattr(kind, n)])
    return {"type": "object", "properties": fields, "required": list(required)} if fields else {}
