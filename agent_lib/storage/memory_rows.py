"""Long-term memories as rows. Pages read them here, without importing LangGraph."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, and_, delete, func, insert, or_, select, true, update

from agent_lib.storage.database import Database
from agent_lib.storage.tables.agents import memories

Namespace = tuple[str, ...]

# LangGraph refuses a label that holds a full stop, so one can separate them.
_SEPARATOR = "."


@dataclass(frozen=True)
class Memory:
    namespace: Namespace
    key: str
    value: dict[str, Any]
    created_at: float
    updated_at: float


class MemoryRows:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, namespace: Namespace, key: str) -> Memory | None:
        with self._db.read() as connection:
            row = connection.execute(select(memories).where(_one(namespace, key))).first()
        return _memory(row) if row else None

    def page(self, prefix: Namespace, limit: int, offset: int = 0) -> list[Memory]:
        """Those in a namespace or below it, most recently written first."""
        order = (memories.c.updated_at.desc(), memories.c.namespace, memories.c.key)
        query = select(memories).where(_under(prefix)).order_by(*order).limit(limit).offset(offset)
        with self._db.read() as connection:
            return [_memory(row) for row in connection.execute(query)]

    def scan(self, prefix: Namespace) -> Iterator[Memory]:
        query = select(memories).where(_under(prefix))
        with self._db.read() as connection:
            rows = connection.execute(query.order_by(memories.c.updated_at.desc())).all()
        return map(_memory, rows)

    def counts(self, prefix: Namespace = ()) -> dict[Namespace, int]:
        """How many memories each namespace holds."""
        query = select(memories.c.namespace, func.count()).where(_under(prefix))
        query = query.group_by(memories.c.namespace)
        with self._db.read() as connection:
            rows = connection.execute(query).all()
        return dict(sorted((tuple(path.split(_SEPARATOR)), count) for path, count in rows))

    def put(self, namespace: Namespace, key: str, value: Any) -> None:
        written = {"value": value, "updated_at": (now := time.time())}
        with self._db.write() as connection:
            replace = update(memories).where(_one(namespace, key)).values(written)
            if not connection.execute(replace).rowcount:
                new = {"namespace": _SEPARATOR.join(namespace), "key": key, "created_at": now}
                connection.execute(insert(memories).values(new | written))

    def delete(self, namespace: Namespace, key: str | None = None) -> int:
        """Erase one memory, or with no key all in a namespace and below it."""
        which = _under(namespace) if key is None else _one(namespace, key)
        with self._db.write() as connection:
            return connection.execute(delete(memories).where(which)).rowcount


def _one(namespace: Namespace, key: str) -> ColumnElement[bool]:
    return and_(memories.c.namespace == _SEPARATOR.join(namespace), memories.c.key == key)


def _under(prefix: Namespace) -> ColumnElement[bool]:
    if not prefix:
        return true()
    path = _SEPARATOR.join(prefix)
    # LIKE ignores case in SQLite, which would show "Ann" the memories of "ann".
    start = func.substr(memories.c.namespace, 1, len(path) + 1)
    return or_(memories.c.namespace == path, start == path + _SEPARATOR)


def _memory(row: Row[Any]) -> Memory:
    namespace = tuple(row.namespace.split(_SEPARATOR))
    return Memory(namespace, row.key, row.value, row.created_at, row.updated_at)
