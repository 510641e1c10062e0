"""Turning an agent's values into stored ones and back. All that is packed is scrubbed first."""

import dataclasses
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from langchain_core import messages as lc
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.types import Command, Overwrite, Send
from ormsgpack import Ext
from pydantic import BaseModel

from agent_lib.records.messages import WITHHELD, Withheld
from agent_lib.storage.database import Connection
from agent_lib.storage.objects import ObjectWriter
from agent_lib.storage.scrubber import Cut, Scrubber, covers, encodable, spliced
from agent_lib.storage.unpacking import Code, Reader, dumps, loads
from agent_lib.storage.versions import Snapshot, Version, Versions

_MESSAGE_CLASSES = {
    cls.model_fields["type"].default: cls
    for cls in (
        lc.HumanMessage,
        lc.AIMessage,
        lc.AIMessageChunk,
        lc.SystemMessage,
        lc.ToolMessage,
        lc.ChatMessage,
        lc.FunctionMessage,
        lc.RemoveMessage,
    )
}
_MESSAGE_TYPES = frozenset(_MESSAGE_CLASSES.values())
_LABELS = frozenset({"id", "type", "tool_call_id", "status"})
_EMPTY_BY_DEFAULT = frozenset(
    {"additional_kwargs", "response_metadata", "tool_calls", "invalid_tool_calls"}
)
_LONG_TEXT = 1024
_LARGE = 64
_SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)


class Leftovers(NamedTuple):
    """What a run leaves to its thread's next, which then reads and decodes none of it."""

    messages: Snapshot
    stored: set[bytes]


class Packer:
    """Packs the values of one run into its thread's objects."""

    def __init__(self, thread_id: str, scrubber: Scrubber) -> None:
        self.scrubber = scrubber
        self.versions = Versions(scrubber)
        self.objects = ObjectWriter(thread_id)
        self.removed_outside_messages = 0
        self.warm: Snapshot | None = None

    def leftovers(self, messages: Sequence[Any]) -> Leftovers:
        return Leftovers(self.versions.take(messages), self.objects.stored)

    def inherit(self, leftovers: Leftovers) -> None:
        self.warm = leftovers.messages
        self.objects.stored |= leftovers.stored

    def put(self, value: Any) -> bytes:
        """Store a value as an object of its own and give its key."""
        return self.objects.put(dumps(self.prepare(value)))

    def key_of(self, version: Version) -> bytes:
        version.adopt_id()
        if version.key is None:
            found: set[Withheld] = set()
            fields = {**(version.message.model_extra or {}), **version.fields}
            kept = {
                name: item if name in _LABELS else self.prepare(item, True, found)
                for name, item in fields.items()
                if item is not None and (name not in _EMPTY_BY_DEFAULT or item)
            }
            if found:
                kept[WITHHELD] = sorted([each.kind, each.placeholder] for each in found)
            version.exact = not found
            version.key = self.objects.put(dumps(kept))
        return version.key

    def prepare(self, value: Any, pii: bool = True, found: set[Withheld] | None = None) -> Any:
        """The value as `dumps` takes it. `found` gathers what was scrubbed from a message."""
        kind = type(value)
        if kind is str:
            text = encodable(value)
            if cuts := self.scrubber.cuts(text, pii=pii, spare=found is None):
                return self._scrubbed(text, cuts, found)
            return self._text(text)
        if value is None or kind in (bool, float, bytes):
            return value
        if kind is int:
            return value if value.bit_length() < 64 else _tagged("int", hex(value))
        if kind is dict:
            entries = {
                self._name(name, pii): self.prepare(item, pii and covers(value, name), found)
                for name, item in value.items()
            }
            return entries if len(entries) < _LARGE else self._pieces(_split_dict(entries))
        if kind in (list, tuple):
            if len(value) > 4 and _MESSAGE_TYPES.issuperset(map(type, value)):
                return self.prepare(self.versions.take(value))
            items = [self.prepare(item, pii, found) for item in value]
            if len(items) < _LARGE:
                return items
            return self._pieces(items[at : at + _LARGE] for at in range(0, len(items), _LARGE))
        if isinstance(value, str) and not isinstance(value, Enum):  # Such as a message's `text`.
            return self.prepare(str.__str__(value), pii, found)
        try:
            return self._prepare_object(value, pii)
        except TypeError:
            if found is None:
                raise
            # A message must be stored whatever it carries, such as a data frame as its artifact.
            return self.prepare(repr(value), pii, found)

    def _prepare_object(self, value: Any, pii: bool) -> Any:
        if type(value) in _MESSAGE_TYPES:
            value = self.versions.of(value)
        match value:
            case Version():
                return _ext(Code.MESSAGE, self.key_of(value))
            case Snapshot():
                if value.key is None:
                    keys = [each.key or self.key_of(each) for each in value.versions]
                    value.key = self.objects.put_list(keys)
                return _ext(Code.MESSAGES, value.key)
            case _DeltaSnapshot():
                return _tagged("snapshot", self.prepare(value.value, pii))
            case Overwrite():
                return _tagged("overwrite", self.prepare(value.value, pii))
            case Send() if value.timeout is None:
                return _tagged("send", [value.node, self.prepare(value.arg, pii)])
            case Command():
                parts = {"graph": value.graph, "update": value.update, "goto": value.goto}
                return _tagged("command", self.prepare(parts, pii))
            case BaseException():
                return self.prepare(self.scrubber.error(repr(value)))
            case bytearray():
                return bytes(value)
        if isinstance(value, lc.BaseMessage):
            self.scrubber.learn(vars(value))
        return _ext(Code.FOREIGN, self._scrub_foreign(_SERIALIZER.dumps_typed(value)[1], pii))

    def _scrubbed(self, text: str, cuts: list[Cut], found: set[Withheld] | None) -> Any:
        if found is not None:
            found.update(cut.withheld for cut in cuts)
        else:
            self.removed_outside_messages += sum(not cut.secret for cut in cuts)
        if not any(cut.secret for cut in cuts):
            return self._text("".join(spliced(text, cuts, lambda cut: cut.withheld.placeholder)))
        # A key is stored as its name, so that the agent gets it back. No text can pose as this.
        parts = spliced(
            text,
            cuts,
            lambda cut: _tagged("secret", cut.secret) if cut.secret else cut.withheld.placeholder,
        )
        return _tagged("text", [self._text(p) if isinstance(p, str) else p for p in parts])

    def _text(self, text: str) -> str | Ext:
        if len(text) < _LONG_TEXT:
            return text
        # LangChain shows callbacks an image as a data URL, whose data is the attachment's own.
        if text.startswith("data:") and (at := text.find(",", 0, 200) + 1):
            return _tagged("text", [text[:at], _ext(Code.TEXT, self._put(text[at:]))])
        return _ext(Code.TEXT, self._put(text))

    def _scrub_foreign(self, body: bytes, pii: bool) -> bytes:
        inner = loads(body, lambda code, data: Ext(code, self._scrub_foreign(data, pii)))
        scrubbed = dumps(self.scrubber.value(inner, pii=pii))
        self.removed_outside_messages += bool(self.scrubber.rules) and scrubbed != dumps(inner)
        return scrubbed

    def _name(self, name: Any, pii: bool) -> Any:
        return self.scrubber.text(name, pii=pii) if type(name) is str else name

    def _put(self, prepared: Any) -> bytes:
        return self.objects.put(dumps(prepared))

    def _pieces(self, pieces: Iterator[Any]) -> Ext:
        return _ext(Code.PIECES, self.objects.put_list([self._put(piece) for piece in pieces]))


def _ext(code: Code, data: bytes) -> Ext:
    return Ext(code.value, data)


def _tagged(tag: str, payload: Any) -> Ext:
    return _ext(Code.TAGGED, dumps([tag, payload]))


def _split_dict(entries: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
    piece: dict[Any, Any] = {}
    for name, item in entries.items():
        piece[name] = item
        if zlib.crc32(ascii(name).encode()) % 16 == 0:
            yield piece
            piece = {}
    yield piece


class Restorer(Reader):
    """Gives stored values back as the objects that the agent works with.

    `reusable` holds message objects that need not be built again, by key. `packer` is told of
    the messages, so that it does not pack them again; leave it out if it writes another thread.
    """

    def __init__(
        self,
        connection: Connection,
        thread_id: str,
        packer: Packer | None = None,
        reusable: Mapping[bytes, Version] | None = None,
    ) -> None:
        super().__init__(connection, thread_id)
        self._packer = packer
        self._versions = dict(reusable or {})

    def messages(self, keys: Sequence[bytes]) -> list[Any]:
        known = self._versions
        missing = [key for key in keys if key not in known or not known[key].current()]
        self.objects.fetch(missing)
        for key in missing:
            fields = self.value(key)
            fields.pop(WITHHELD, None)
            if fields["type"] == "remove":
                del fields["content"]
            version = known[key] = Version(_MESSAGE_CLASSES[fields["type"]](**fields))
            version.key = key
        versions = [known[key] for key in keys]
        if self._packer:
            self._packer.versions.keep(versions)
        # Equal messages with no id share a key, but LangGraph will number each on its own.
        return [v.message if v.fields["id"] else v.message.model_copy() for v in versions]

    def message_list(self, key: bytes) -> list[Any]:
        if self._packer and (warm := self._packer.warm):
            if warm.key == key and all(each.exact for each in warm.versions) and warm.unedited():
                self._packer.versions.adopt(warm)
                return list(warm.messages)
            exact = {each.key: each for each in warm.versions if each.key and each.exact}
            self._versions = exact | self._versions
        return super().message_list(key)

    def tagged(self, tag: str, payload: Any) -> Any:
        match tag:
            case "secret" if self._packer and payload in self._packer.scrubber.secrets:
                return self._packer.scrubber.secrets[payload]
            case "snapshot":
                return _DeltaSnapshot(payload)
            case "overwrite":
                return Overwrite(payload)
            case "send":
                return Send(*payload)
            case "command":
                return Command(**payload)
        return super().tagged(tag, payload)

    def foreign(self, data: bytes) -> Any:
        serializer = JsonPlusSerializer(allowed_msgpack_modules=_data_classes_in(data))
        return serializer.loads_typed(("msgpack", data))


def _data_classes_in(body: bytes) -> list[tuple[str, str]]:
    """The classes named in `body` that are safe to build: data types that are already imported."""
    safe: list[tuple[str, str]] = []

    def visit(_: int, data: bytes) -> None:
        match loads(data, visit):
            case [str(module), str(name), *_]:
                cls = getattr(sys.modules.get(module), "__dict__", {}).get(name)
                if isinstance(cls, type) and (
                    issubclass(cls, BaseModel | Enum | tuple) or dataclasses.is_dataclass(cls)
                ):
                    safe.append((module, name))

    loads(body, visit)
    return safe
