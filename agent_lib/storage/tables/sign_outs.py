"""Sessions that were ended before their cookie expires."""

from sqlalchemy import Column, Double, Table, Text

from agent_lib.storage.tables.runs import metadata

sign_outs = Table(
    "sign_outs",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
)
