"""Threads, their runs, and all that a run stores. Deleting a thread's row deletes the rest."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
SIGNED = text("person != ''")


def owned_by(name: str, target: str, **options: Any) -> Column[str]:
    """A reference whose row goes when the row it points to does."""
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), **options)


def person_column() -> Column[str]:
    """The signed-in person whose row it is. It is empty if the row was made without sign-in."""
    return Column("person", Text, nullable=False, server_default="")


def person_index(name: str, *columns: Any) -> Index:
    """It leaves out the rows made without sign-in, so that one local user never pays for it."""
    return Index(name, "person", *columns, sqlite_where=SIGNED, postgresql_where=SIGNED)


threads = Table(
    "threads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False, index=True),
    Column("head_run_id", Text),
    Column("context", JSON(none_as_null=True)),
    owned_by("source_thread_id", "threads.id", index=True),
    person_column(),
    person_index("ix_threads_person", "origin", "updated_at"),
)

_OPEN = text("status IN ('running', 'paused') AND origin = 'chat'")

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("thread_id", "threads.id", nullable=False),
    Column("parent_run_id", Text),
    Column("origin", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("code_version", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("owner", Text),
    Column("stop_requested", Boolean, nullable=False, default=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("ended_at", Double),
    Column("seconds", Double, nullable=False, default=0.0),
    Column("first_token", Double),
    Column("model", Text),
    Column("scripted", Boolean, nullable=False, default=False),
    Column("partial", Boolean, nullable=False, default=False),
    Column("failure", Text),
    Column("error", Text),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("cached_tokens", Integer),
    Column("reasoning_tokens", Integer),
    Column("cost", Double),
    Column("unreported", Integer, nullable=False, default=0),
    Column("unpriced", Integer, nullable=False, default=0),
    Column("span_count", Integer, nullable=False, default=0),
    Column("model_calls", Integer, nullable=False, default=0),
    Column("prompt", Text, nullable=False),
    Column("badges", JSON(none_as_null=True)),
    Column("context", JSON(none_as_null=True)),
    # If `context` held a key: the object from which the process that has the key restores it.
    Column("context_key", LargeBinary),
    Column("state", JSON(none_as_null=True)),
    Column("structured_response", JSON(none_as_null=True)),
    Column("outline", LargeBinary),
    Column("transcript", LargeBinary, nullable=False),
    Column("answer", LargeBinary),
    Column("draft", Text),
    Column("job_id", BigInteger),
    Column("live", JSON(none_as_null=True)),
    person_column(),
    person_index("ix_runs_person", "started_at"),
    Index("ix_runs_branches", "thread_id", "parent_run_id"),
    Index("ix_runs_agent", "agent", "started_at"),
    Index("ix_runs_origin", "origin", "started_at"),
    Index("ix_runs_status", "status", "started_at"),
    Index(
        "one_open_run_a_thread",
        "thread_id",
        unique=True,
        sqlite_where=_OPEN,
        postgresql_where=_OPEN,
    ),
)

objects = Table(
    "objects",
    metadata,
    owned_by("thread_id", "threads.id", primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

trace_parts = Table(
    "trace_parts",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("base_run_id", Text),
    Column("body", LargeBinary, nullable=False),
)

journal = Table(
    "journal",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

search_texts = Table(
    "search_texts",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("text", Text, nullable=False),
)

# Used on Postgres alone, where a lock goes with its connection and not with its process.
owners = Table(
    "owners",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

raw_inputs = Table(
    "raw_inputs",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("body", LargeBinary, nullable=False),
)
