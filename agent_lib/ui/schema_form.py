"""A form of native widgets for a JSON Schema, such as a tool's arguments."""

import json
from collections.abc import Mapping
from typing import Any

import streamlit as st

from agent_lib.records.errors import InvalidInput
from agent_lib.ui.text import plain, visible

Schema = Mapping[str, Any]

_ABSENT: Any = object()
_LARGEST_EXACT = 2**53 - 1
"""The browser rounds whole numbers beyond this."""


class FormValues(dict[str, Any]):
    """What a form holds. Do not act on it while it has `errors`: those fields are left as given."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.errors: list[str] = []


def schema_form(schema: Schema | None, values: Mapping[str, Any], key: str) -> FormValues:
    """Draw a field for each property and each given value, and return the values as edited.

    An untouched field comes back exactly as given, or stays absent. Bad JSON is reported under its
    field and in `errors`. Ranges and patterns are left to the caller's validation. Use a new `key`
    for new `values`.
    """
    root = schema or {}
    top, _ = _resolve(root, root)
    properties = top.get("properties", {})
    result = FormValues(values)
    for name in {**properties, **values}:
        field, nullable = _resolve(properties.get(name, {}), root)
        given = values.get(name, _ABSENT)
        required = name in top.get("required", ())
        try:
            value = _field(name, field, given, required, nullable, f"{key}:{name}")
        except InvalidInput as error:
            result.errors.append(f"{name}: {error}")
            st.error(plain(result.errors[-1]), icon=":material/error:")
            continue
        if value is _ABSENT:
            result.pop(name, None)
        else:
            result[name] = value
    return result


def _resolve(schema: Any, root: Schema, seen: tuple[str, ...] = ()) -> tuple[Schema, bool]:
    """The schema behind references and "or null", and whether null is allowed."""
    if not isinstance(schema, Mapping):
        return {}, False
    rest = {name: part for name, part in schema.items() if name not in ("$ref", "anyOf", "oneOf")}
    if (reference := schema.get("$ref")) and reference not in seen:
        target, nullable = _resolve(_follow(reference, root), root, (*seen, reference))
        return {**target, **rest}, nullable
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        others = [option for option in options if option != {"type": "null"}]
        only, _ = _resolve(others[0] if len(others) == 1 else {}, root, seen)
        return {**only, **rest}, len(others) < len(options)
    if isinstance(types := schema.get("type"), list):
        others = [name for name in types if name != "null"]
        return {**rest, "type": others[0] if len(others) == 1 else None}, "null" in types
    return rest, False


def _follow(reference: str, root: Schema) -> Any:
    """Only within the schema: nothing is fetched."""
    base, _, pointer = reference.partition("#")
    target: Any = None if base else root
    for step in pointer.split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        target = target.get(name) if isinstance(target, Mapping) else None
    return target


def _field(name: str, field: Schema, given: Any, required: bool, nullable: bool, key: str) -> Any:
    start = field.get("default") if given is _ABSENT else given
    label = plain(visible(name)) + (" (required)" if required and given is _ABSENT else "")
    description = field.get("description")
    common: dict[str, Any] = {"key": key, "help": plain(str(description)) if description else None}
    cleared = None if nullable else _ABSENT
    kind = field.get("type", "string" if not field and isinstance(start, str) else None)
    choices = field.get("enum") or ([True, False] if kind == "boolean" and start is None else None)

    if choices and (start is None or start in choices):
        first = None if start is None else choices.index(start)
        names = [visible(item if isinstance(item, str) else _json(item)) for item in choices]
        index = st.selectbox(
            label, range(len(choices)), first, format_func=names.__getitem__, **common
        )
        return given if index == first else cleared if index is None else choices[index]
    if kind == "boolean" and isinstance(start, bool):
        checked = st.checkbox(label, start, **common)
        return given if checked == start else checked
    if kind in ("integer", "number") and _fits_number_input(start, kind):
        number = _number_input(label, start, kind, common)
        return given if number == start else cleared if number is None else number
    if kind == "string" and _fits_text_input(start):
        shown = start or ""
        if "\n" in shown or len(shown) > 80:
            text = st.text_area(label, shown, height=_height(shown), **common)
        else:
            text = st.text_input(label, shown, **common)
        return given if text == shown else text

    shown = "" if start is None and given is _ABSENT else _json(start)
    text = st.text_area(f"{label} (JSON)", shown, height=_height(shown), **common)
    return given if text == shown else _parse(text) if text.strip() else _ABSENT


def _fits_number_input(value: Any, kind: str) -> bool:
    types = (int,) if kind == "integer" else (int, float)
    return value is None or (type(value) in types and abs(value) <= _LARGEST_EXACT)


def _number_input(label: str, start: Any, kind: str, common: dict[str, Any]) -> float | None:
    if kind == "integer":
        whole: int | None = st.number_input(label, value=start, step=1, **common)
        return whole
    value = None if start is None else float(start)
    return st.number_input(label, value=value, step=1.0, format="%g", **common)


def _fits_text_input(value: Any) -> bool:
    """A text box would hide some characters and drop others. JSON spells them out."""
    return value is None or (
        isinstance(value, str) and "\r" not in value and visible(value) == value
    )


def _height(text: str) -> int:
    return min(320, 72 + 22 * (text.count("\n") + len(text) // 80))


def _json(value: Any) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    return text if visible(text) == text else json.dumps(value, indent=2, default=str)


def _parse(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"this is not valid JSON. {error}.") from error
