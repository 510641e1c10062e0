"""Which processes that own runs are still alive. Each holds a file lock until it ends."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from agent_lib.records.errors import StorageError
from agent_lib.storage.database import Database


class Owner:
    def __init__(self, db: Database) -> None:
        self.id = uuid4().hex
        self._folder = db.path and db.path.with_name(f"{db.path.name}-owners")
        self._held: Any = None
        self._mutex = threading.Lock()

    def announce(self) -> str:
        """Call before the id is written to a run."""
        with self._mutex:
            if self._folder and self._held is None:
                try:
                    self._folder.mkdir(exist_ok=True)
                    lock = _lock(self._folder / self.id)
                    lock.acquire()
                except OSError as error:
                    raise StorageError(
                        f"The database's folder {self._folder.parent} cannot be written: "
                        f"{error.strerror}."
                    ) from None
                self._held = lock
        return self.id

    def is_alive(self, owner_id: str) -> bool:
        if owner_id == self.id or self._folder is None:
            return owner_id == self.id
        path = self._folder / Path(owner_id).name
        if not path.exists():
            return False
        try:
            with _lock(path).acquire(blocking=False):
                pass
        except OSError:  # Held, or not ours to open.
            return True
        path.unlink(missing_ok=True)
        return False

    def retire(self) -> None:
        with self._mutex:
            if self._folder and self._held is not None:
                self._held.release()
                self._held = None
                with suppress(OSError):
                    (self._folder / self.id).unlink()


def _lock(path: Path) -> Any:
    from filelock import FileLock  # Slow to import, and most commands meet no running run.

    return FileLock(path, thread_local=False)
