"""Saved comparisons. Each has a thread of its own id, under which its runs' threads hang."""

from sqlalchemy import JSON, Boolean, Column, Double, Integer, Table, Text

from agent_lib.storage.tables.runs import metadata, owned_by, person_column

comparisons = Table(
    "comparisons",
    metadata,
    owned_by("id", "threads.id", primary_key=True),
    Column("title", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("error", Text),
    Column("owner", Text),
    Column("stop_requested", Boolean, nullable=False, default=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("ended_at", Double),
    Column("runs", Integer, nullable=False),
    Column("done", Integer, nullable=False, default=0),
    Column("unused_faults", JSON, nullable=False),
    Column("setup", JSON, nullable=False),
    person_column(),
)

trials = Table(
    "comparison_trials",
    metadata,
    owned_by("comparison_id", "comparisons.id", primary_key=True),
    Column("prompt", Integer, primary_key=True),
    Column("repeat", Integer, primary_key=True),
    Column("contender", Integer, primary_key=True),
    owned_by("run_id", "runs.id", nullable=False, index=True),
    Column("troubled", Boolean, nullable=False),
    Column("measures", JSON, nullable=False),
    Column("ladder", JSON, nullable=False),
)
