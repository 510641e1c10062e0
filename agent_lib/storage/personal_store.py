"""One person's part of a long-term store."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    Result,
    SearchOp,
)

from agent_lib.records.people import namespace_of


class PersonalStore(BaseStore):
    """Looks like a whole store to the agent, so no value in a context leads out of it."""

    def __init__(self, base: BaseStore, person: str) -> None:
        self._base = base
        self._root = namespace_of(person)
        self.supports_ttl, self.ttl_config = base.supports_ttl, base.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        asked = list(ops)
        return list(map(self._outward, asked, self._base.batch([*map(self._inward, asked)])))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        asked = list(ops)
        results = await self._base.abatch([*map(self._inward, asked)])
        return list(map(self._outward, asked, results))

    def _inward(self, op: Op) -> Op:
        root = self._root
        if isinstance(op, SearchOp):
            return op._replace(namespace_prefix=(*root, *op.namespace_prefix))
        if not isinstance(op, ListNamespacesOp):
            return op._replace(namespace=(*root, *op.namespace))
        conditions = [MatchCondition("prefix", root)]
        for kind, path in op.match_conditions or ():
            conditions.append(MatchCondition(kind, (*root, *path) if kind == "prefix" else path))
        depth = None if op.max_depth is None else op.max_depth + len(root)
        return op._replace(match_conditions=tuple(conditions), max_depth=depth)

    def _outward(self, op: Op, found: Any) -> Any:
        # Some stores match a prefix as text, and would take "ann" to include "anna".
        root, depth = self._root, len(self._root)
        if isinstance(op, ListNamespacesOp):
            return [path[depth:] for path in found if tuple(path[:depth]) == root]
        if isinstance(op, SearchOp):
            return [self._moved(item) for item in found if item.namespace[:depth] == root]
        return self._moved(found) if isinstance(op, GetOp) and found else found

    def _moved(self, item: Item) -> Item:
        moved = copy(item)
        moved.namespace = item.namespace[len(self._root) :]
        return moved
