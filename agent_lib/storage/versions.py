"""Versions of messages, kept by reference, with just enough copied to notice in-place edits."""

import copy
import dataclasses
import threading
from collections import deque
from collections.abc import Sequence
from operator import is_
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel

from agent_lib.storage.scrubber import Scrubber

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})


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

    __slots__ = ("exact", "fields", "key", "message")

    def __init__(self, message: BaseMessage) -> None:
        self.message = message
        self.fields: dict[str, Any] = shadow(vars(message))
        self.key: bytes | None = None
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


class Snapshot:
    """A list of messages as it was at one moment."""

    __slots__ = ("epoch", "fields", "key", "live", "messages", "versions")

    def __init__(self, messages: list[Any], versions: list[Version], epoch: int) -> None:
        self.messages = messages
        self.versions = versions
        self.fields = [version.fields for version in versions]
        self.live = [version.message.__dict__ for version in versions]
        self.epoch = epoch
        self.key: bytes | None = None


class Versions:
    """The message versions of one run, shared by its recorder and its checkpointer.

    A snapshot of the current epoch is known to be true. The epoch moves on whenever code that
    nobody watched may have edited a message.
    """

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._by_object: dict[int, Version] = {}
        self._recent: deque[Snapshot] = deque(maxlen=3)
        self._epoch = 0
        self._lock = threading.RLock()

    def of(self, message: Any) -> Version:
        if not isinstance(message, BaseMessage):
            [message] = convert_to_messages([message])
        with self._lock:
            known = self._by_object.get(id(message))
            if known is not None:
                if known.current():
                    return known
                self._epoch += 1
            version = self._by_object[id(message)] = Version(message)
        self._scrubber.learn(version.fields)
        return version

    def take(self, messages: Sequence[Any], *, verify: bool = False) -> Snapshot:
        """Snapshot a list. `verify` looks for in-place edits, as after a hook's own code ran."""
        messages = list(messages)
        with self._lock:
            for earlier in self._recent:
                count = len(earlier.messages)
                if 0 < count <= len(messages) and self._begins(messages, earlier, verify):
                    if count == len(messages):
                        return earlier
                    versions = [*earlier.versions, *map(self.of, messages[count:])]
                    break
            else:
                versions = list(map(self.of, messages))
            snapshot = Snapshot(messages, versions, self._epoch)
            self._recent.appendleft(snapshot)
            return snapshot

    def distrust(self) -> None:
        self._epoch += 1

    def keep(self, versions: list[Version]) -> None:
        """Take in a list that was just read from storage."""
        with self._lock:
            self._by_object.update({id(version.message): version for version in versions})
            if len(versions) > 1:
                messages = [version.message for version in versions]
                self._recent.appendleft(Snapshot(messages, versions, self._epoch))

    def _begins(self, messages: list[Any], earlier: Snapshot, verify: bool) -> bool:
        if not all(map(is_, messages, earlier.messages)):
            return False
        if verify or earlier.epoch != self._epoch:
            earlier.epoch = self._epoch if same(earlier.live, earlier.fields) else -1
        return earlier.epoch == self._epoch
