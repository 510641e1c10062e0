"""A LangGraph store that keeps long-term memories in the database."""

import asyncio
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from agent_lib.storage.database import Database
from agent_lib.storage.memory_rows import Memory, MemoryRows


class DatabaseStore(BaseStore):
    """Values are kept as JSON. There is no vector index, so a search ignores its `query`.

    `scrub` is applied to every value before it is written.
    """

    def __init__(self, db: Database, scrub: Callable[[Any], Any] | None = None) -> None:
        self._rows = MemoryRows(db)
        self._scrub = scrub

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._apply(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _apply(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            memory = self._rows.get(op.namespace, op.key)
            return _item(memory) if memory else None
        if isinstance(op, SearchOp):
            return [_item(memory) for memory in self._search(op)]
        if isinstance(op, PutOp):
            self._put(op)
            return None
        return _scratch(PutOp(path, "", {}) for path in self._rows.counts()).batch([op])[0]

    def _put(self, op: PutOp) -> None:
        if op.value is None:
            self._rows.delete(op.namespace, op.key)
            return
        value = to_jsonable_python(dict(op.value))
        self._rows.put(op.namespace, op.key, self._scrub(value) if self._scrub else value)

    def _search(self, op: SearchOp) -> list[Memory]:
        if not op.filter:
            return self._rows.page(op.namespace_prefix, op.limit, op.offset)
        found = list(self._rows.scan(op.namespace_prefix))
        scratch = _scratch(PutOp(("all",), str(n), memory.value) for n, memory in enumerate(found))
        kept = scratch.search(("all",), filter=op.filter, limit=op.limit, offset=op.offset)
        return [found[int(item.key)] for item in kept]


def _scratch(puts: Iterable[PutOp]) -> InMemoryStore:
    """Filters and namespace patterns are left to LangGraph's own store, to mean the same."""
    store = InMemoryStore()
    store.batch(puts)
    return store


def _item(memory: Memory) -> SearchItem:
    created, updated = (
        datetime.fromtimestamp(moment, UTC) for moment in (memory.created_at, memory.updated_at)
    )
    return SearchItem(memory.namespace, memory.key, memory.value, created, updated)
