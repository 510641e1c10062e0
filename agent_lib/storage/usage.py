"""What the Usage page adds up."""

from collections.abc import Sequence
from typing import Any

from agent_lib.storage.database import Connection


def add_spans(connection: Connection, run_id: str, spans: Sequence[Any]) -> None:
    """Count the spans of one stretch of a run, in the transaction that pauses or ends it."""


def count_run(connection: Connection, run_id: str) -> None:
    """Count a run whose row has just reached an end. A continued run reaches one again."""
