"""The approvals queue and its history. Rows outlive their thread, with their contents blanked."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, Table, Text

from agent_lib.storage.tables.runs import metadata, person_column, person_index

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("thread_id", Text, nullable=False, index=True),
    Column("run_id", Text, nullable=False, index=True),
    Column("agent", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("tool", Text),
    Column("args", JSON(none_as_null=True)),
    Column("allowed_decisions", JSON, nullable=False),
    Column("description", Text, nullable=False),
    Column("schema", JSON(none_as_null=True)),
    Column("warning", Text),
    Column("call_id", Text),
    Column("interrupt_id", Text, nullable=False),
    Column("position", Integer),
    # Its place among the approvals of its pause, which share their `created_at`.
    Column("number", Integer, nullable=False, default=0),
    Column("announced", Boolean, nullable=False, default=False),
    Column("created_at", Double, nullable=False),
    Column("decision", Text),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("edited_args", JSON(none_as_null=True)),
    Column("message", JSON(none_as_null=True)),
    Column("outcome", Text, index=True),
    Column("executed_args", JSON(none_as_null=True)),
    Column("words", Text, nullable=False, default=""),
    person_column(),
    person_index("ix_approvals_person", "decided_at", "created_at", "number"),
    Index("ix_approvals_queue", "decided_at", "created_at", "number"),
)
