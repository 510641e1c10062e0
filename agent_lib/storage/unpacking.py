"""Reading stored values without LangChain. They are MessagePack with the extension types below."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any

import ormsgpack

from agent_lib.records.messages import Message
from agent_lib.storage.database import Connection
from agent_lib.storage.objects import ObjectReader
from agent_lib.storage.scrubber import SECRET


class Code(IntEnum):
    MESSAGE = 1
    """The key of a message's fields."""
    MESSAGES = 2
    """The key of a list of messages."""
    TEXT = 3
    """The key of a long string."""
    PIECES = 4
    """The key of a list of pieces, which join into one large dict or list."""
    FOREIGN = 5
    """An object as LangGraph's serializer wrote it."""
    TAGGED = 6
    """`[tag, payload]`: a LangGraph wrapper, a text in parts, a key's name or a huge integer."""


def dumps(value: Any) -> bytes:
    options = ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_REPLACE_SURROGATES
    return ormsgpack.packb(value, option=options)


def loads(body: bytes, hook: Callable[[int, bytes], Any] | None = None) -> Any:
    return ormsgpack.unpackb(body, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)


class Reader:
    """Gives messages as `Message` records, and other objects as their plain data."""

    def __init__(self, connection: Connection, thread_id: str) -> None:
        self.objects = ObjectReader(connection, thread_id)
        self._messages: dict[bytes, Message] = {}

    def unpack(self, body: bytes) -> Any:
        try:
            return loads(body, self._extension)
        except ormsgpack.MsgpackDecodeError as error:
            # ormsgpack replaces whatever the hook raised. Walking again by hand raises it.
            for code, data in _extensions_in(body):
                self._extension(code, data)
            raise error

    def prefetch(self, bodies: Iterable[bytes]) -> None:
        """Load the objects that these values name with one query instead of one each."""
        found = (pair for body in bodies for pair in _extensions_in(body))
        self.objects.fetch(data for code, data in found if code <= Code.PIECES)

    def value(self, key: bytes) -> Any:
        return self.unpack(self.objects.get(key))

    def messages(self, keys: Sequence[bytes]) -> list[Any]:
        self.objects.fetch(keys)
        for key in keys:
            if key not in self._messages:
                self._messages[key] = Message.from_fields(self.value(key))
        return [self._messages[key] for key in keys]

    def message_list(self, key: bytes) -> list[Any]:
        return self.messages(self.objects.get_list(key))

    def foreign(self, data: bytes) -> Any:
        def payload(_: int, inner: bytes) -> Any:
            parts = loads(inner, payload)
            return parts[2] if isinstance(parts, list) and len(parts) > 2 else parts

        return loads(data, payload)

    def tagged(self, tag: str, payload: Any) -> Any:
        if tag == "secret":
            return SECRET.placeholder
        if tag == "text":
            return "".join(payload)
        return int(payload, 16) if tag == "int" else payload

    def _extension(self, code: int, data: bytes) -> Any:
        match code:
            case Code.MESSAGE:
                return self._messages.get(data) or self.messages([data])[0]
            case Code.MESSAGES:
                return self.message_list(data)
            case Code.TEXT:
                return self.value(data)
            case Code.PIECES:
                keys = self.objects.get_list(data)
                self.objects.fetch(keys)
                pieces = [self.value(key) for key in keys]
                if isinstance(pieces[0], dict):
                    return {name: item for piece in pieces for name, item in piece.items()}
                return [item for piece in pieces for item in piece]
            case Code.FOREIGN:
                return self.foreign(data)
            case _:
                return self.tagged(*self.unpack(data))


def _extensions_in(body: bytes) -> list[tuple[int, bytes]]:
    found: list[tuple[int, bytes]] = []
    loads(body, lambda code, data: found.append((code, data)))
    return found
