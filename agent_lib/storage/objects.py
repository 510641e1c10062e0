"""A thread's content-addressed objects: each message, long text and list node is stored once."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from sqlalchemy import bindparam, select

from agent_lib.records.errors import StorageError
from agent_lib.storage.database import Connection, insert
from agent_lib.storage.tables.runs import objects

KEY_BYTES = 16
_BATCH = 5000
_INSERT = insert(objects).on_conflict_do_nothing()
_SELECT = select(objects.c.key, objects.c.body).where(
    objects.c.thread_id == bindparam("thread_id"),
    objects.c.key.in_(bindparam("keys", expanding=True)),
)


def compress(body: bytes) -> bytes:
    if len(body) > 400 and len(small := zlib.compress(body, 1)) < len(body):
        return b"z" + small
    return b"=" + body


def decompress(stored: bytes) -> bytes:
    try:
        return zlib.decompress(stored[1:]) if stored[:1] == b"z" else stored[1:]
    except zlib.error as error:
        raise StorageError(f"The database is corrupt: {error}. Restore a backup.") from None


def split_keys(joined: bytes) -> list[bytes]:
    return [joined[at : at + KEY_BYTES] for at in range(0, len(joined), KEY_BYTES)]


class ObjectWriter:
    """Collects new objects until the next transaction."""

    def __init__(self, thread_id: str) -> None:
        self.thread_id = thread_id
        self.stored: set[bytes] = set()
        self._pending: dict[bytes, bytes] = {}

    def put(self, body: bytes) -> bytes:
        key = blake2b(body, digest_size=KEY_BYTES).digest()
        if key not in self.stored:
            self._pending[key] = body
        return key

    def put_list(self, keys: Sequence[bytes]) -> bytes:
        """Store a list as a tree, which shares all but a few nodes with any similar list."""
        level = 0
        while len(keys) > 16:
            keys = [self.put(bytes([level]) + b"".join(group)) for group in _groups(keys)]
            level += 1
        return self.put(bytes([level]) + b"".join(keys))

    def flush(self, connection: Connection) -> None:
        if self._pending:
            rows = [
                {"thread_id": self.thread_id, "key": key, "body": compress(body)}
                for key, body in self._pending.items()
            ]
            connection.execute(_INSERT, rows)

    def committed(self) -> None:
        """Call once the transaction that `flush` wrote into has been committed."""
        self.stored.update(self._pending)
        self._pending.clear()


def _groups(keys: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    # A key's own value decides whether it ends a group, so an edit moves no other boundary.
    start = 0
    for at in [at for at, key in enumerate(keys, 1) if key[0] < 32]:
        if at - start > 1:
            yield keys[start:at]
            start = at
    if start < len(keys):
        yield keys[start:]


class ObjectReader:
    def __init__(self, connection: Connection, thread_id: str) -> None:
        self._connection = connection
        self._thread_id = thread_id
        self.bodies: dict[bytes, bytes] = {}

    def fetch(self, keys: Iterable[bytes]) -> None:
        missing = [key for key in set(keys) if key not in self.bodies]
        for at in range(0, len(missing), _BATCH):
            wanted = {"thread_id": self._thread_id, "keys": missing[at : at + _BATCH]}
            for key, body in self._connection.execute(_SELECT, wanted):
                self.bodies[key] = decompress(body)

    def get(self, key: bytes) -> bytes:
        if key not in self.bodies:
            self.fetch([key])
        if key not in self.bodies:
            raise StorageError(
                f"The database is corrupt: thread {self._thread_id} lacks a stored object."
            )
        return self.bodies[key]

    def get_list(self, key: bytes) -> list[bytes]:
        keys = [key]
        while True:
            self.fetch(keys)
            nodes = [self.get(key) for key in keys]
            keys = split_keys(b"".join(node[1:] for node in nodes))
            if nodes[0][0] == 0:
                return keys
