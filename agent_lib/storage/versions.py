"""Versions of messages, kept by reference, with just enough copied to notice in-place edits."""

import copy
import dataclasses
import gc
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel

from agent_lib.storage.scrubber import Scrubber

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})
_NEWEST = 8
_strays = [object()]


def stray_assignment() -> None:
    """Take note that a field was set outside any run, as on a thread that a hook started."""
    _strays[0] = object()


def shadow(value: Any, depth: int = 32) -> Any:
    """A copy of the containers that shares the leaves, so it mostly compares by identity."""
    if type(value) in _IMMUTABLE or not depth:
        return value
    if isinstance(value, dict):
        copied = dict(value)
        for name, item in value.items():
            if type(item) not in _IMMUTABLE:
                copied[name] = {} if type(item) is dict and not item else shadow(item, depth - 1)
        return copied
    if isinstance(value, list):
        return [shadow(item, depth - 1) for item in value] if value else []
    if isinstance(value, set | deque):
        return value.copy()
    if isinstance(value, BaseModel) or (
        dataclasses.is_dataclass(value) and hasattr(value, "__dict__")
    ):
        twin = copy.copy(value)
        if twin is not value:
            # Objects can refer to each other, so they are followed less far than plain data.
            vars(twin).update(shadow(vars(value), depth // 2))
        return twin
    return value


def same(left: Any, right: Any) -> bool:
    try:
        return left is right or bool(left == right)
    except Exception:  # Arrays and data frames have no single truth value.
        return False


class Version:
    """A message as it was at one moment."""

    __slots__ = ("exact", "fields", "key", "listed", "message")

    def __init__(self, message: BaseMessage) -> None:
        self.message = message
        self.fields: dict[str, Any] = shadow(vars(message))
        self.key: bytes | None = None
        self.listed = False
        """Whether a snapshot has held it."""
        self.exact = True
        """Whether what is stored under `key` is this version, with nothing scrubbed."""

    def adopt_id(self) -> None:
        """LangGraph numbers a new message in place, which makes it no other version."""
        if self.fields["id"] is None and self.message.id is not None:
            self.fields["id"] = self.message.id
            self.key = None

    def current(self) -> bool:
        self.adopt_id()
        return same(vars(self.message), self.fields)


class _Parts(NamedTuple):
    """What a list of messages is made of, laid out flat so that loops in C can check it."""

    live: list[dict[str, Any]]
    fields: list[dict[str, Any]]
    empty: list[Any]
    filled: list[Any]
    shadows: list[Any]
    usages: list[Any]
    """Every reply has one, and reading out their values is quicker than comparing dicts."""
    counts: list[Any]


class Snapshot:
    """A list of messages as it was at one moment."""

    def __init__(
        self, messages: Sequence[Any], start: "Snapshot | None", added: list[Version], epoch: int
    ) -> None:
        """`messages` are those of `start`, then those that `added` are versions of."""
        earlier = start.messages if start else []
        self.messages: list[Any] = [*earlier, *messages[len(earlier) :]]
        self.versions: list[Version] = start.versions + added if start else added
        self.epoch = epoch
        self.key: bytes | None = None
        # The two share their parts if they can. Checking more than its own harms neither.
        if start and len(start._parts.live) == len(start.messages):
            parts = start._parts
        else:
            parts, added = _Parts(*[[] for _ in _Parts._fields]), self.versions
        self._parts: _Parts = parts
        for version in added:
            version.listed = True
            parts.live.append(values := version.message.__dict__)
            parts.fields.append(version.fields)
            for name, value in values.items():
                if (kind := type(value)) in _IMMUTABLE:
                    continue
                if (kind is dict or kind is list) and not (value or version.fields[name]):
                    parts.empty.append(value)
                elif name == "usage_metadata":
                    _add_counts(value, parts)
                else:
                    parts.filled.append(value)
                    parts.shadows.append(version.fields[name])

    def begins(self, messages: Sequence[Any]) -> bool:
        """An equal copy may pass for a message, as it is compared anew each time."""
        mine = self.messages
        # The two ends keep a list that is all copies from being compared field by field.
        return (
            0 < len(mine) <= len(messages)
            and messages[0] is mine[0]
            and messages[len(mine) - 1] is mine[-1]
            and same(mine, messages if len(mine) == len(messages) else messages[: len(mine)])
        )

    def unedited(self) -> bool:
        return same(self._parts.live, self._parts.fields)

    def seems_unedited(self) -> bool:
        """Quick enough for every hook, as it leaves older messages' assignments to `Versions`."""
        live, fields, empty, filled, shadows, usages, counts = self._parts
        if len(live) <= _NEWEST:
            return same(live, fields)
        return (
            same(live[-_NEWEST:], fields[-_NEWEST:])
            and not any(empty)
            and same(filled, shadows)
            and same(gc.get_referents(*usages), counts)
        )


def _add_counts(usage: Any, parts: _Parts) -> None:
    parts.usages.append(usage)
    parts.counts.extend(values := gc.get_referents(usage))
    for value in values:
        if type(value) is dict:
            _add_counts(value, parts)


class Versions:
    """The message versions of one run, shared by its recorder and its checkpointer.

    A snapshot of the current epoch is known to be true. The epoch moves on whenever code that
    nobody watched may have edited a message.
    """

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._by_object: dict[int, Version] = {}
        self._recent: deque[Snapshot] = deque(maxlen=3)
        self._last: Snapshot | None = None
        self._epoch = 0
        self._strays = _strays[0]
        self._lock = threading.RLock()

    def of(self, message: Any) -> Version:
        if not isinstance(message, BaseMessage):
            [message] = convert_to_messages([message])
        with self._lock:
            known = self._by_object.get(id(message))
            if known is not None:
                if known.current():
                    return known
                self.assigned(message)
            version = self._by_object[id(message)] = Version(message)
        self._scrubber.learn(version.fields)
        return version

    def take(self, messages: Sequence[Any], *, verify: bool = False) -> Snapshot:
        """Snapshot a list. `verify` looks for in-place edits, as after a hook's own code ran."""
        if verify and self._strays != _strays[0]:
            self._strays = _strays[0]
            self.forget()
        last = self._last
        if (
            last is not None
            and last.epoch == self._epoch
            and len(messages) == len(last.messages)
            and last.begins(messages)
            and (not verify or last.seems_unedited())
        ):
            return last
        with self._lock:
            self._last = self._take(messages, verify)
            return self._last

    def assigned(self, message: BaseMessage) -> None:
        """Take note that one of a message's fields was set."""
        if (known := self._by_object.get(id(message))) and known.listed:
            self.forget()

    def audit(self, messages: Sequence[Any]) -> Snapshot:
        """Snapshot a list after comparing every field of every message."""
        with self._lock:
            if (snapshot := self.take(messages)).unedited():
                return snapshot
            self.forget()
            return self.take(messages)

    def forget(self) -> None:
        """Have the next snapshot compare each message."""
        with self._lock:
            self._recent.clear()
            self._last = None

    def distrust(self) -> None:
        self._epoch += 1

    def keep(self, versions: list[Version]) -> None:
        """Take in a list that was just read from storage."""
        messages = [version.message for version in versions]
        self.adopt(Snapshot(messages, None, versions, self._epoch))

    def adopt(self, snapshot: Snapshot) -> None:
        """Take in a snapshot that is known to be true."""
        with self._lock:
            self._by_object.update(zip(map(id, snapshot.messages), snapshot.versions, strict=True))
            snapshot.epoch = self._epoch
            if len(snapshot.versions) > 1:
                self._recent.appendleft(snapshot)

    def _take(self, messages: Sequence[Any], verify: bool) -> Snapshot:
        start = None
        for earlier in self._recent:
            if earlier.begins(messages):
                if (earlier.epoch == self._epoch and not verify) or earlier.seems_unedited():
                    start, earlier.epoch = earlier, self._epoch
                    break
                earlier.epoch = -1
        if start and len(start.messages) == len(messages):
            return start
        added = list(map(self.of, messages[len(start.messages) if start else 0 :]))
        self._recent.appendleft(Snapshot(messages, start, added, self._epoch))
        return self._recent[0]
