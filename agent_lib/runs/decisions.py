"""Checking a decision before the graph sees it. A bad one there can leave a thread stuck."""

import json
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import UnknownType, best_match
from pydantic import AnyUrl, BaseModel, TypeAdapter, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from agent_lib.agents.agent import Agent
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.errors import InvalidInput
from agent_lib.records.wording import excerpt
from agent_lib.runs.interrupts import owner_of
from agent_lib.tracing.redaction import scrubber_for

_FORMATS = {
    "date": date,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
    "uri": AnyUrl,
}


def _fits(kind: type, value: object) -> bool:
    return not isinstance(value, str) or TypeAdapter(kind).validate_python(value) is not None


# `interrupt` reads a reply with Pydantic, so formats are checked as Pydantic reads them.
_REPLY_FORMATS = FormatChecker(())
for _name, _kind in _FORMATS.items():
    _REPLY_FORMATS.checks(_name, ValidationError)(partial(_fits, _kind))


def checked(approval: Approval, decision: Decision, agent: Agent) -> Decision:
    """The decision as it is to be stored and carried out."""
    if decision.type == "edit":
        _check_arguments(approval, decision.args, agent)
    elif decision.type == "respond" and approval.kind == "question":
        decision = replace(decision, message=_reply(approval.schema, decision.message))
    elif decision.type == "respond" and not (
        isinstance(decision.message, str) and decision.message.strip()
    ):
        raise InvalidInput("A response needs a message, which the model gets as the tool's result.")
    scrubber = scrubber_for(agent.graph, agent.blueprints)
    if approval.kind == "question" or decision.type == "edit":
        # The agent's own code gets these from the database, and must get them as they were typed.
        given = decision.args if decision.type == "edit" else decision.message
        if json.dumps(scrubber.value(given, pii=False)) != json.dumps(given):
            raise InvalidInput(
                "The decision holds a key or password from the environment, or text that is not "
                "valid Unicode. Hookline cannot store that, so it would not arrive as typed."
            )
    if approval.kind == "question":
        return decision
    # The message becomes a tool's result, which the agent's PII middleware may cover.
    scrubber.learn({"type": "tool", "content": decision.message})
    return replace(decision, message=scrubber.value(decision.message))


def _check_arguments(approval: Approval, args: Any, agent: Agent) -> None:
    tool = approval.tool or ""
    if not isinstance(args, dict):
        raise InvalidInput(f"An edit needs all the arguments of {tool} as a JSON object.")
    schema = approval.schema or {}
    known = schema.get("properties")
    if known is not None and not schema.get("additionalProperties"):
        proposed = approval.args if isinstance(approval.args, dict) else {}
        for name in args:
            if name not in known and name not in proposed:
                names = ", ".join(known) or "none"
                raise InvalidInput(f"{tool} has no argument {name!r}. Its arguments: {names}.")
    if fault := _fault(schema, args):
        raise InvalidInput(f"The arguments do not fit {tool}: {fault}.")
    owner = owner_of(agent, tool)
    model = owner.tools[tool].tool_call_schema if owner else None
    if isinstance(model, type) and issubclass(model, BaseModel):
        try:
            model.model_validate(args)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InvalidInput(
                f"The arguments do not fit {tool}: {place}: {first['msg']}."
            ) from None


def _reply(schema: dict[str, Any] | None, message: Any) -> Any:
    if message is None or message == "":
        raise InvalidInput("A reply needs a message.")
    fault = _fault(schema or {}, message, _REPLY_FORMATS)
    if fault and isinstance(message, str):
        # Typed replies are text, so one that must be a number or an object is written as JSON.
        try:
            message = json.loads(message)
        except ValueError:
            pass
        else:
            fault = _fault(schema or {}, message, _REPLY_FORMATS)
    if fault:
        raise InvalidInput(f"The reply does not fit what the agent asked for: {fault}.")
    return message


def _fault(schema: dict[str, Any], value: Any, formats: FormatChecker | None = None) -> str | None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"it is not JSON ({error})"
    # An empty registry keeps a `$ref` from being fetched.
    validator = Draft202012Validator(schema, registry=Registry(), format_checker=formats)
    try:
        fault = best_match(validator.iter_errors(value))
    except (Unresolvable, UnknownType) as error:
        return f"the schema cannot be checked ({excerpt(str(error), 100)})"
    if fault is None:
        return None
    place = ".".join(map(str, fault.absolute_path))
    message = excerpt(fault.message, 300)
    return f"{place}: {message}" if place else message
