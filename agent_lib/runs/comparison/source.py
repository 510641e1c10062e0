"""A past turn, as the input of a comparison."""

from dataclasses import dataclass
from typing import Any

from agent_lib.records.errors import InvalidInput
from agent_lib.records.spans import Span
from agent_lib.storage import runs, traces
from agent_lib.storage.database import Connection
from agent_lib.storage.packing import Restorer
from agent_lib.storage.runs import RunRow
from agent_lib.storage.unpacking import Reader


@dataclass(frozen=True)
class Source:
    row: RunRow
    content: Any
    """The user's message as it is stored, so without what PII middleware removed."""
    spans: tuple[Span, ...]


def source_of(connection: Connection, run_id: str) -> Source:
    row = runs.row_of(connection, run_id)
    spans = traces.spans_of(connection, row)
    first = [entry.key for entry in runs.entries_of(row, Reader(connection, row.thread_id))[:1]]
    messages = Restorer(connection, row.thread_id).messages(first)
    if not messages or messages[0].type != "human":
        raise InvalidInput(f"Run {run_id} did not begin with a message from a user.")
    if row.origin == "recorded" and _had_history(connection, row, spans):
        raise InvalidInput(
            f"Run {run_id} was recorded from your own script, which holds the state that it "
            "began in. Compare its prompt instead."
        )
    return Source(row, messages[0].content, spans)


def _had_history(connection: Connection, row: RunRow, spans: tuple[Span, ...]) -> bool:
    keys = (span.model.request_key for span in spans if span.model and span.model.answering)
    key = next(keys, None)
    asked = traces.request_of(connection, row.thread_id, key).messages if key else ()
    return bool(row.parent_run_id) or sum(message.role != "system" for message in asked) > 1
