"""The traces of a whole thread, read so that each of its messages is parsed once."""

from collections.abc import Iterator
from typing import Any

from agent_lib.records.runs import Trace
from agent_lib.records.spans import ModelRequest
from agent_lib.storage import runs, traces
from agent_lib.storage.database import Connection
from agent_lib.storage.runs import RunRow
from agent_lib.storage.unpacking import Reader


class ThreadTraces:
    def __init__(self, connection: Connection, row: RunRow) -> None:
        self._connection = connection
        self._row = row
        self._reader = Reader(connection, row.thread_id)
        self._tools: dict[bytes, tuple[Any, ...]] = {}

    def around(self, limit: int) -> Iterator[Trace]:
        """At most `limit` turns of the branch that goes through the run, oldest first."""
        connection, row = self._connection, self._row
        rows = runs.ancestry(connection, runs.newest_descendant(connection, row), limit)
        if all(each.id != row.id for each in rows):
            rows = runs.ancestry(connection, row.id, limit)
        for each, run in zip(rows, runs.records_of(connection, rows, self._reader), strict=True):
            yield Trace(run, traces.spans_of(connection, each, self._reader))

    def request(self, key: str) -> ModelRequest:
        """Requests share their message and tool objects, so those can be told by identity."""
        stored = self._reader.value(bytes.fromhex(key))
        if (tools := stored["tools"]) not in self._tools:
            self._tools[tools] = tuple(self._reader.value(tools))
        messages = (*stored["system"], *stored["messages"])
        return ModelRequest(messages, self._tools[tools], stored["settings"])
