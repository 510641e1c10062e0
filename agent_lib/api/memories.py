"""`hookline.memories`: what agents keep across threads in the store that Hookline supplies."""

from agent_lib.records.errors import NotFound
from agent_lib.storage.database import Database
from agent_lib.storage.memory_rows import Memory, MemoryRows, Namespace

__all__ = ["Memories", "Memory", "Namespace"]


class Memories:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._rows = MemoryRows(db)

    def namespaces(self) -> dict[Namespace, int]:
        """Each namespace, with the number of memories in it."""
        return self._rows.counts()

    def list(self, namespace: Namespace = (), *, limit: int = 100, offset: int = 0) -> list[Memory]:
        """The memories in a namespace and below it, most recently written first."""
        return self._rows.page(namespace, limit, offset)

    def delete(self, namespace: Namespace, key: str) -> None:
        if not self._rows.delete(namespace, key):
            raise NotFound(f"There is no memory {key!r} in {'/'.join(namespace)}.")
        self._db.erase()

    def clear(self, namespace: Namespace) -> int:
        """Erase the memories in a namespace and below it, and say how many there were."""
        erased = self._rows.delete(namespace)
        self._db.erase()
        return erased
