"""What the Usage page adds up, and how much of each run has been exported."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from agent_lib.storage.tables.runs import metadata, owned_by

# An entry outlives its run, however that was deleted, until it has been taken off the totals.
usage_entries = Table(
    "usage_entries",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("run_id", Text, ForeignKey("runs.id", ondelete="SET NULL"), index=True),
    Column("counted", Boolean, nullable=False, index=True),
    Column("last_span", Integer, nullable=False),
    Column("cast_id", BigInteger, index=True),
    Column("body", LargeBinary, nullable=False),
)

# A cast is the set of models, tools and middleware in a run. Most runs of an agent share one.
usage_casts = Table(
    "usage_casts",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
)

usage_totals = Table(
    "usage_totals",
    metadata,
    # A run counts in the totals of everyone, which have no person, and again in its owner's.
    Column("person", Text, primary_key=True),
    Column("grain", Text, primary_key=True),
    Column("period", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

export_marks = Table(
    "export_marks",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("collector", Text, primary_key=True),
    Column("last_span", Integer, nullable=False),
)
