"""The options that several commands take."""

import json
from typing import Annotated, Any

import typer

AgentOption = Annotated[
    str | None,
    typer.Option(
        "--agent",
        envvar="HOOKLINE_AGENT",
        metavar="TARGET",
        help="An agent's name, file.py:attr, package.module:attr or a langgraph.json.",
    ),
]
DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="A SQLite path, 'memory' or a postgresql:// URL. Also HOOKLINE_DB.",
    ),
]
ContextOption = Annotated[
    str | None, typer.Option("--context", metavar="JSON", help="The agent's runtime context.")
]
StateOption = Annotated[
    str | None, typer.Option("--state", metavar="JSON", help="State keys to set with the message.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def json_object(text: str | None, flag: str) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        value = json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"it is not valid JSON: {error}", param_hint=flag) from None
    if not isinstance(value, dict):
        raise typer.BadParameter('it must be a JSON object, like {"a": 1}', param_hint=flag)
    return value
