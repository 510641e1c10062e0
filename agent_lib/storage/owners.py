"""Which processes that own runs are still alive. Each holds a lock until it ends."""

import threading
from uuid import uuid4

from agent_lib.storage.database import Database

QUEUE = "queue"
"""The owner of a run that waits for a worker."""


class Owner:
    def __init__(self, db: Database) -> None:
        self.id = uuid4().hex
        self._backend = db.backend
        self._announced = False
        self._lock = threading.Lock()

    def announce(self) -> str:
        """Call before the id is written to a run."""
        with self._lock:
            if not self._announced:
                self._backend.hold(self.id)
                self._announced = True
        return self.id

    def is_alive(self, owner_id: str) -> bool:
        return owner_id in (self.id, QUEUE) or self._backend.is_held(owner_id)

    def retire(self) -> None:
        with self._lock:
            self._backend.release(self.id)
