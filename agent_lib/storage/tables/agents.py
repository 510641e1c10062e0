"""Agent specs saved from the page, and long-term memories."""

from sqlalchemy import JSON, Column, Double, Integer, Table, Text

from agent_lib.storage.tables.runs import metadata

agent_specs = Table(
    "agent_specs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("spec", JSON, nullable=False),
    Column("based_on", Text, nullable=False),
    Column("saved_at", Double, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("namespace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False, index=True),
)
