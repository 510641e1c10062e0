"""The versions of agent specs that were saved from the page."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, func, insert, select

from agent_lib.storage.database import Database
from agent_lib.storage.tables.agents import agent_specs


@dataclass(frozen=True)
class SavedSpec:
    name: str
    number: int
    spec: dict[str, Any]
    based_on: str
    """A hash of the agent's table in `hookline.toml` when it was saved. Empty if it had none."""
    saved_at: float


class SavedSpecs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def names(self) -> list[str]:
        query = select(agent_specs.c.name).distinct().order_by(agent_specs.c.name)
        with self._db.read() as connection:
            return list(connection.scalars(query))

    def versions(self, name: str, limit: int | None = None) -> list[SavedSpec]:
        """Newest first."""
        query = select(agent_specs).where(agent_specs.c.name == name)
        with self._db.read() as connection:
            rows = connection.execute(query.order_by(agent_specs.c.number.desc()).limit(limit))
            return [SavedSpec(*row) for row in rows]

    def add(self, name: str, spec: dict[str, Any], based_on: str) -> SavedSpec:
        newest = select(func.max(agent_specs.c.number)).where(agent_specs.c.name == name)
        with self._db.write() as connection:
            number = (connection.scalar(newest) or 0) + 1
            saved = SavedSpec(name, number, spec, based_on, time.time())
            connection.execute(insert(agent_specs).values(vars(saved)))
        return saved

    def delete(self, name: str) -> int:
        with self._db.write() as connection:
            return connection.execute(delete(agent_specs).filter_by(name=name)).rowcount
