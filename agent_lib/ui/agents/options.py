"""The form for a catalogue entry or a spec, made from its fields."""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cache
from itertools import groupby
from typing import Any

import streamlit as st

from agent_lib.agents.catalogue.entry import Options
from agent_lib.agents.catalogue.scope import Scope

Table = dict[str, Any]


def options_form(
    kind: type[Options], table: Table, scope: Scope, key: str, only: Iterable[str] = ()
) -> None:
    """Draw a widget for each field. An edit is written into `table` before the page reruns."""
    fields, choices = _fields(kind), kind.choices()
    names = only or [name for name in fields if name != "type"]
    for short, group in groupby(names, lambda name: _is_short(fields[name])):
        with st.grid(2, min_column_width=180) if short else nullcontext():
            for name in group:
                valid = scope.valid(choices[name]) if name in choices else None
                _widget(name, fields[name], table, valid, f"{key}:{name}")


def _is_short(field: Table) -> bool:
    return field.get("type") in ("integer", "number", "boolean") or "enum" in field


@cache
def _fields(kind: type[Options]) -> dict[str, Table]:
    """Each field's JSON Schema, with "or null" folded into `optional`."""
    fields = {}
    for name, field in kind.model_json_schema()["properties"].items():
        options = field.get("anyOf", [{}])
        fields[name] = options[0] | field | {"optional": {"type": "null"} in options}
    return fields


def _widget(name: str, field: Table, table: Table, valid: list[str] | None, key: str) -> None:
    value, kind = table.get(name, field.get("default")), field.get("type")
    items = field.get("items", {})
    as_json = kind == "object" or (kind == "array" and items.get("type") != "string")

    def store() -> None:
        edited = st.session_state[key]
        if edited is None or (edited == "" and (field["optional"] or as_json)):
            table.pop(name, None)
        else:
            table[name] = edited

    if as_json and not isinstance(value, str):
        value = json.dumps(value, indent=2, ensure_ascii=False)
    elif kind == "number" and value is not None:
        value = float(value)
    st.session_state.setdefault(key, value)
    common: Table = {"key": key, "help": field.get("description"), "on_change": store}
    label = name.replace("_", " ").capitalize().replace("Pii", "PII")
    listed = valid if valid is not None else field.get("enum") or items.get("enum")
    free = listed is None
    # A value that is no longer valid stays in view, for the error beside the form to make sense.
    held = value if isinstance(value, list) else [] if value is None else [value]

    if as_json:
        height = min(300, 70 + 23 * str(value).count("\n"))
        st.text_area(f"{label} (JSON)", height=height, **common)
    elif kind == "array":
        offered = list(dict.fromkeys([*(listed or ()), *held]))
        st.multiselect(label, offered, accept_new_options=free, wrap=True, **common)
    elif not free or "examples" in field:
        offered = list(dict.fromkeys([*(listed or field.get("examples", ())), *held]))
        index = None if field["optional"] or value is None else 0
        st.selectbox(
            label, offered, index, placeholder="Default", accept_new_options=free, **common
        )
    elif kind == "boolean":
        st.checkbox(label, **common)
    elif kind == "integer":
        st.number_input(label, value=None if field["optional"] else "min", step=1, **common)
    elif kind == "number":
        st.number_input(
            label, value=None if field["optional"] else "min", format="%g", step=1.0, **common
        )
    elif field.get("format") == "prose" or "\n" in (value or ""):
        st.text_area(label, **common)
    else:
        st.text_input(label, **common)
