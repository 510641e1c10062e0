"""What finds threads."""

from sqlalchemy import Column, Index, Table, Text

from agent_lib.storage.tables.runs import metadata, owned_by, threads

# Only titles that a person gave: an automatic one is the start of a message, and is found there.
search_titles = Table(
    "search_titles",
    metadata,
    owned_by("thread_id", "threads.id", primary_key=True),
    Column("text", Text, nullable=False),
)

# Comparisons make threads by the thousand, which the list would otherwise read past.
_LISTED = threads.c.origin != "comparison"
Index("ix_threads_listed", threads.c.updated_at, sqlite_where=_LISTED, postgresql_where=_LISTED)
