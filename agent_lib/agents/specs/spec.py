"""The definition of an agent that needs no code."""

import json
import keyword
import re
from typing import Annotated, Any, Literal

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agent_lib.agents.catalogue import CATALOGUE, Entry
from agent_lib.agents.catalogue.entry import OR_JSON_TEXT, Choice, Options, Text
from agent_lib.agents.context import DEFAULT_USER
from agent_lib.records.errors import InvalidInput

ContextValue = str | bool | int | float


class Response(Options):
    strategy: Literal["auto", "tool", "provider", "prompt"] = "auto"
    """`auto` is `provider` where the model is known to support it, and otherwise `tool`.
    `prompt` puts the schema in the system prompt, for gateways that support neither."""
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    """How often the model is told what is wrong with its answer and asked again."""
    shape: Annotated[dict[str, Any], OR_JSON_TEXT] = Field(alias="schema")
    """A JSON Schema of an object."""

    @field_validator("shape")
    @classmethod
    def _describes_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        try:
            validator_for(schema, Draft202012Validator).check_schema(schema)
            json.dumps(schema, allow_nan=False)
        except SchemaError as error:
            raise ValueError(f"at {error.json_path}, {error.message}") from None
        except TypeError as error:
            raise ValueError(str(error)) from None
        if schema.get("type") != "object" or "oneOf" in schema:
            raise ValueError('its top level must have "type": "object", and no "oneOf"')
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in re.findall(r'(?<!\\)"\$ref": ("(?:[^"\\]|\\.)*")', json.dumps(schema)):
            try:
                resolver.lookup(json.loads(reference))
            except Unresolvable:
                raise ValueError(f"$ref {reference} is not a part of this schema") from None
        # The title names a tool. With none, LangChain would pick a new name in each process.
        title = re.sub(r"[^\w-]+", "_", schema.get("title", ""), flags=re.ASCII).strip("_")
        return schema | {"title": title[:64] or "Response"}


class Prompt(Options):
    label: Text
    prompt: Text


def _entry(table: Any) -> Any:
    if isinstance(table, str):
        table = {"type": table}
    if not isinstance(table, dict):
        return table
    if (kind := str(table.get("type"))) not in CATALOGUE:
        fault = f"{kind!r} is not a type of middleware" if "type" in table else "type is missing"
        raise ValueError(f"{fault}. The types are {', '.join(sorted(CATALOGUE))}")
    return CATALOGUE[kind].model_validate(table)


class AgentSpec(Options):
    description: str = ""
    model: Annotated[str | None, Choice("models")] = None
    """By default, the default model."""
    system_prompt: str = Field(default="", json_schema_extra={"format": "prose"})
    tools: Annotated[list[str], Choice("built-in tools")] = Field(default=[])
    """Writing and deleting files always need approval."""
    middleware: list[Annotated[SerializeAsAny[Entry], BeforeValidator(_entry)]] = Field(default=[])
    response_format: Response | None = None
    context: Annotated[dict[str, Any], OR_JSON_TEXT] = Field(default={}, validate_default=True)
    """The fields of a thread's context, each with its default. `user_id` is always one."""
    suggestions: Annotated[list[Prompt], OR_JSON_TEXT] = Field(default=[])
    """Prompts offered on an empty thread, each with a `label` and a `prompt`."""

    @field_validator("context")
    @classmethod
    def _has_plain_fields(cls, context: dict[str, Any]) -> dict[str, Any]:
        for name, value in context.items():
            usable = re.fullmatch(r"(?!model_)[A-Za-z][A-Za-z0-9_]*", name)
            if not usable or keyword.iskeyword(name) or hasattr(Options, name):
                raise ValueError(f"{name!r} cannot name a field. Use a name such as user_tier")
            if not isinstance(value, ContextValue):
                raise ValueError(f"{name} must be text, a number, true or false")
        json.dumps(context, allow_nan=False)
        return {"user_id": DEFAULT_USER} | context

    def table(self) -> dict[str, Any]:
        """The spec as plain data, from which `parse_spec` makes it again."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def parse_spec(table: Any, where: str = "") -> AgentSpec:
    try:
        return AgentSpec.model_validate(table)
    except ValidationError as error:
        raise InvalidInput("\n".join(_explain(each, where) for each in error.errors())) from None


def _explain(error: ErrorDetails, where: str) -> str:
    # Counted from 1, as the page numbers them.
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    path = f"{where}{''.join(steps)}".lstrip(".")
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] in ("model_type", "dict_type"):
        reason = "Input should be a table"
    elif error.get("ctx", {}).get("pattern") == r"\S":
        reason = "Input should not be blank"
    return f"{path}: {reason}." if path else f"{reason}."
