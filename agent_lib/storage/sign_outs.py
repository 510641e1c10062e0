"""The rows of ended sessions."""

import time

from sqlalchemy import delete, select

from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.tables.sign_outs import sign_outs


def add(connection: Connection, session_id: str, expires_at: float) -> None:
    connection.execute(delete(sign_outs).where(sign_outs.c.expires_at < time.time()))
    connection.execute(upsert(sign_outs), {"session_id": session_id, "expires_at": expires_at})


def session_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(sign_outs.c.session_id)))
