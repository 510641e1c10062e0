"""A run's spans. Each commit appends those that began or changed, and the latest copy counts."""

from dataclasses import fields
from typing import Any

from sqlalchemy import bindparam, func, select

from agent_lib.records.runs import Layer, Outline
from agent_lib.records.spans import Change, ModelAttempt, ModelRequest, Span, ToolUse
from agent_lib.records.usage import Usage
from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.objects import compress, decompress
from agent_lib.storage.runs import RunRow
from agent_lib.storage.tables.runs import checkpoints, trace_parts
from agent_lib.storage.unpacking import Reader, dumps, loads

CHANGE_FIELDS = tuple(field.name for field in fields(Change))
_OF_RUN = trace_parts.c.run_id == bindparam("run_id")
_APPEND = upsert(trace_parts)


def next_part(connection: Connection, run_id: str) -> int:
    query = select(func.count()).select_from(trace_parts).where(_OF_RUN)
    return connection.scalar(query, {"run_id": run_id}) or 0


def append(connection: Connection, run_id: str, number: int, spans: list[list[Any]]) -> None:
    """Each span is a list: `Span`'s fields up to `changes`, then its details and its usage."""
    row = {"run_id": run_id, "number": number, "body": compress(dumps(spans))}
    connection.execute(_APPEND, row)


def spans_of(connection: Connection, row: RunRow, reader: Reader | None = None) -> tuple[Span, ...]:
    query = select(trace_parts.c.body).where(_OF_RUN).order_by(trace_parts.c.number)
    parts = list(map(decompress, connection.scalars(query, {"run_id": row.id})))
    reader = reader or Reader(connection, row.thread_id)
    reader.prefetch(parts)
    latest = {packed[0]: packed for part in parts for packed in reader.unpack(part)}
    live = row.status == "running"
    return tuple(_span(latest[number], live) for number in sorted(latest))


def _span(packed: list[Any], live: bool) -> Span:
    number, parent, kind, name, hook, status, start, end, agent, error = packed[:10]
    changes, details, usage = packed[10:]
    return Span(
        number,
        parent,
        kind,
        name,
        hook,
        "stopped" if status == "running" and not live else status,
        start,
        end,
        agent,
        error,
        tuple(Change(*change) for change in changes),
        ModelAttempt(Usage(*usage), **details) if kind == "model" else None,
        ToolUse(**details) if kind == "tool" else None,
        details.get("own"),
    )


def request_of(connection: Connection, thread_id: str, request_key: str) -> ModelRequest:
    stored = Reader(connection, thread_id).value(bytes.fromhex(request_key))
    messages = (*stored["system"], *stored["messages"])
    reader = Reader(connection, thread_id)
    return ModelRequest(messages, tuple(reader.value(stored["tools"])), stored["settings"])


def outline_of(connection: Connection, row: RunRow) -> Outline:
    stored = Reader(connection, row.thread_id).value(row.outline)
    return Outline(
        tuple(Layer(name, kind, tuple(hooks)) for name, kind, hooks in stored["middleware"]),
        tuple(stored["tools"]),
        tuple(stored["nodes"]),
        tuple(map(tuple, stored["edges"])),
    )


def channels_of(connection: Connection, row: RunRow) -> dict[str, Any]:
    """The state's values as the run left them. Delta channels need their reducer and are absent."""
    body = connection.scalar(select(checkpoints.c.body).where(checkpoints.c.run_id == row.id))
    root = loads(decompress(body)).get("") if body else None
    if root is None:
        return {}
    values = Reader(connection, row.thread_id).unpack(root[0])[0]["channel_values"]
    return {k: v for k, v in values.items() if not k.startswith(("branch:", "join:", "__"))}
