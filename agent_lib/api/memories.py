"""`hookline.memories`: what agents keep across threads in the store that Hookline supplies."""

from dataclasses import replace

from agent_lib.api.section import Section
from agent_lib.records.errors import NotFound
from agent_lib.records.people import namespace_of
from agent_lib.storage.database import Database
from agent_lib.storage.memory_rows import Memory, MemoryRows, Namespace

__all__ = ["Memories", "Memory", "Namespace"]


class Memories(Section):
    def __init__(self, db: Database) -> None:
        self._db = db
        self._rows = MemoryRows(db)

    def namespaces(self) -> dict[Namespace, int]:
        """Each namespace, with the number of memories in it."""
        root = self._root
        return {path[len(root) :]: count for path, count in self._rows.counts(root).items()}

    def list(self, namespace: Namespace = (), *, limit: int = 100, offset: int = 0) -> list[Memory]:
        """The memories in a namespace and below it, most recently written first."""
        root = self._root
        found = self._rows.page((*root, *namespace), limit, offset)
        return [replace(memory, namespace=memory.namespace[len(root) :]) for memory in found]

    def delete(self, namespace: Namespace, key: str) -> None:
        if not self._rows.delete((*self._root, *namespace), key):
            raise NotFound(f"There is no memory {key!r} in {'/'.join(namespace)}.")
        self._db.erase()

    def clear(self, namespace: Namespace) -> int:
        """Erase the memories in a namespace and below it, and say how many there were."""
        erased = self._rows.delete((*self._root, *namespace))
        self._db.erase()
        return erased

    @property
    def _root(self) -> Namespace:
        return () if self._only is None else namespace_of(self._only)
