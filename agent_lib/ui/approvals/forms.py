"""The fields in which a person edits a call's arguments or replies to a question."""

import json
from typing import Any

import streamlit as st

from agent_lib.records.approvals import Approval
from agent_lib.ui.schema_form import FormValues, schema_form
from agent_lib.ui.text import plain, visible


def arguments_form(approval: Approval, args: dict[str, Any], as_json: bool, key: str) -> FormValues:
    if not as_json:
        return schema_form(approval.schema, args, key)
    text = json.dumps(args, indent=2, ensure_ascii=False)
    # A text box hides some characters, which JSON's escapes spell out.
    text = text if visible(text) == text else json.dumps(args, indent=2)
    typed = st.text_area("Arguments (JSON)", text, key=key, height="content")
    try:
        edited = json.loads(typed)
    except (ValueError, RecursionError) as error:
        return _refused(f"The arguments are not valid JSON. {error}.")
    if not isinstance(edited, dict):
        return _refused('The arguments must be a JSON object, like {"name": "value"}.')
    return FormValues(edited)


def reply_form(approval: Approval, key: str) -> tuple[Any, bool]:
    """The reply to a question, and whether the fields could be read."""
    schema = approval.schema
    if schema and schema.get("properties"):
        fields = schema_form(schema, {}, key)
        return dict(fields), not fields.errors
    if schema:
        fields = schema_form(
            {"$defs": schema.get("$defs"), "properties": {"Reply": schema}}, {}, key
        )
        return fields.get("Reply"), not fields.errors
    typed = st.text_area("Reply", key=f"{key}:text", height=80)
    hint = "For an agent that expects true, a number or an object rather than text."
    if not st.checkbox("Send as JSON", key=f"{key}:json", help=hint) or not typed.strip():
        return typed, True
    try:
        return json.loads(typed), True
    except (ValueError, RecursionError) as error:
        _refused(f"The reply is not valid JSON. {error}.")
        return None, False


def _refused(fault: str) -> FormValues:
    st.error(plain(fault), icon=":material/error:")
    values = FormValues({})
    values.errors.append(fault)
    return values
