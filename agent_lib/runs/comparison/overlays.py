"""Stores and checkpointers that read from the real ones and keep their writes to themselves."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from agent_lib.tracing.recorder import current

_ALL = 1_000_000


class Overlays:
    """Those of one run."""

    def __init__(self) -> None:
        self._made: dict[int, Any] = {}

    def store(self, base: BaseStore) -> BaseStore:
        if isinstance(base, StoreOverlay):
            return base
        return cast(BaseStore, self._made.setdefault(id(base), StoreOverlay(base)))

    def saver(self, base: BaseCheckpointSaver[Any]) -> BaseCheckpointSaver[Any]:
        if isinstance(base, SaverOverlay):
            return base
        return cast(SaverOverlay, self._made.setdefault(id(base), SaverOverlay(base)))


@contextmanager
def _outside_the_run() -> Iterator[None]:
    """Inside a contender's run, a call of the real store would be sent back to its overlay."""
    token = current.set(None)
    try:
        yield
    finally:
        current.reset(token)


class StoreOverlay(BaseStore):
    """In a search, what the run wrote comes after the real store's items and has no score."""

    def __init__(self, base: BaseStore) -> None:
        self._base = base
        self._written = InMemoryStore()
        self._hidden: set[tuple[tuple[str, ...], str]] = set()
        self._lock = threading.Lock()
        self.supports_ttl = base.supports_ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        results = []
        with _outside_the_run():
            for op in ops:
                read = self._for_base(op)
                results.append(self._merge(op, self._base.batch([read])[0] if read else None))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        results = []
        with _outside_the_run():
            for op in ops:
                read = self._for_base(op)
                found = (await self._base.abatch([read]))[0] if read else None
                results.append(self._merge(op, found))
        return results

    def _for_base(self, op: Op) -> Op | None:
        """Even a read writes, if it may refresh an item's time to live."""
        if isinstance(op, GetOp):
            return (
                None if (op.namespace, op.key) in self._hidden else op._replace(refresh_ttl=False)
            )
        if isinstance(op, SearchOp):
            limit = op.offset + op.limit + len(self._hidden)
            return op._replace(limit=limit, offset=0, refresh_ttl=False)
        return op._replace(limit=_ALL, offset=0) if isinstance(op, ListNamespacesOp) else None

    def _merge(self, op: Op, found: Any) -> Result:
        with self._lock:
            if isinstance(op, PutOp):
                self._hidden.add((op.namespace, op.key))
                return self._written.batch([op])[0]
            if isinstance(op, GetOp):
                item = found or self._written.batch([op])[0]
                return cast(Result, deepcopy(item))
            own: Any = self._written.batch([op._replace(limit=_ALL, offset=0)])[0]
            if isinstance(op, SearchOp):
                merged = [*(i for i in found if (i.namespace, i.key) not in self._hidden), *own]
            else:
                merged = sorted({*found, *own})
            # An in-memory store hands out its own values, which their reader may change in place.
            return deepcopy(merged[op.offset : op.offset + op.limit])


class SaverOverlay(InMemorySaver):
    """Copies a thread's latest checkpoint when the run first asks for it."""

    def __init__(self, base: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=base.serde)
        self._base = base

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return super().get_tuple(config) or self._copy(self._base.get_tuple(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return super().get_tuple(config) or self._copy(await self._base.aget_tuple(config))

    def _copy(self, saved: CheckpointTuple | None) -> CheckpointTuple | None:
        if saved is None:
            return None
        where = {"checkpoint_ns": "", **saved.config["configurable"], "checkpoint_id": None}
        versions = saved.checkpoint["channel_versions"]
        config = self.put({"configurable": where}, saved.checkpoint, saved.metadata, versions)
        return super().get_tuple(config)
