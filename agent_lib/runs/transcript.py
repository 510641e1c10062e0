"""What was said in a run, as the user can scroll back to it, whatever the state later drops."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_lib.records.events import Said
from agent_lib.records.messages import Message
from agent_lib.storage.packing import Packer
from agent_lib.storage.runs import Entry
from agent_lib.storage.versions import Version


@dataclass
class _Line:
    version: Version
    ran_with: Any = None
    withdrawn: bool = False


class Transcript:
    """The user's words and tool results stay as they first were. Replies follow their rewrites."""

    def __init__(self, packer: Packer, tell: Callable[[Said], None] | None) -> None:
        self._packer = packer
        self._tell = tell
        self._lines: dict[Any, _Line] = {}
        self._earlier: set[Any] = set()
        self._observed: list[Version] | None = None
        self._ran_with: dict[str | None, Any] = {}
        self._lock = threading.RLock()
        self.last_reply: Version | None = None
        self.draft: list[str] = []
        """The tokens of the reply that is being written."""

    @property
    def first(self) -> Version | None:
        return next((line.version for line in self._lines.values()), None)

    def add(self, version: Version, ran_with: Any = None, name: Any = None) -> None:
        """Append a message, unless it is there already."""
        fields = version.fields
        with self._lock:
            name = name or fields["id"] or id(version)
            if fields["type"] == "tool":
                # A result is met twice, and has an id of its own only the second time.
                name = (self._reply_id(), fields["tool_call_id"], str(fields["content"])[:200])
                ran_with = ran_with or self._changed_args(fields["tool_call_id"])
            if name in self._lines:
                return
            self._lines[name] = line = _Line(version, ran_with)
            if _is_reply(version):
                self.last_reply = version
                self.draft = []
        self._announce(line)

    def observe(self, messages: Sequence[Any]) -> None:
        """Take in the state's messages. The first call shows what was there before the run."""
        versions = self._packer.versions.take(messages).versions
        with self._lock:
            last, self._observed = self._observed, versions
            appended = last is not None and versions[: len(last)] == last
            start = len(last) if last and appended else 0
            names = [each.fields["id"] or at for at, each in enumerate(versions[start:], start)]
            if last is None:
                self._earlier.update(names)
                return
            # A hook may build the history anew, which gives the same messages other ids.
            present = set(names)
            gone = () if appended else (v for v in last if v.fields["id"] not in present)
            rebuilt = Counter(map(_likeness, gone))
            for name, version in zip(names, versions[start:], strict=True):
                if name not in self._earlier:
                    self._earlier.add(name)
                    if rebuilt and rebuilt[likeness := _likeness(version)]:
                        rebuilt[likeness] -= 1
                        present.update(self._names_like(likeness))
                    elif version.fields["additional_kwargs"].get("lc_source") != "summarization":
                        self.add(version, name=name)
                elif (line := self._lines.get(name)) and line.version is not version:
                    self._rewrite(line, version)
            if not appended:
                self._withdraw(present)

    def ran(self, call_id: str | None, args: Any) -> None:
        self._ran_with[call_id] = args

    def entries(self) -> list[Entry]:
        with self._lock:
            lines = [line for line in self._lines.values() if not line.withdrawn]
        pack = self._packer
        return [Entry(pack.key_of(at.version), pack.prepare(at.ran_with, False)) for at in lines]

    def _rewrite(self, line: _Line, version: Version) -> None:
        if _is_reply(version) and version.fields != line.version.fields:
            if line.version is self.last_reply:
                self.last_reply = version
            line.version = version
            self._announce(line)

    def _names_like(self, likeness: tuple[str, str]) -> list[Any]:
        return [name for name, line in self._lines.items() if _likeness(line.version) == likeness]

    def _withdraw(self, present: set[Any]) -> None:
        # An answer that is removed while the question stays was taken back, not trimmed away.
        names = list(self._lines)
        if names and names[0] in present:
            for name, line in self._lines.items():
                if _is_reply(line.version) and not line.version.fields.get("tool_calls"):
                    line.withdrawn = name not in present

    def _reply_id(self) -> Any:
        return self.last_reply and (self.last_reply.fields["id"] or id(self.last_reply))

    def _changed_args(self, call_id: str) -> Any:
        ran = self._ran_with.pop(call_id, None)
        calls = self.last_reply.fields.get("tool_calls", []) if self.last_reply else []
        proposed = [call["args"] for call in calls if call["id"] == call_id]
        return None if ran in proposed else ran

    def _announce(self, line: _Line) -> None:
        if self._tell is None:
            return
        scrubber = self._packer.scrubber
        message = Message.from_fields(scrubber.value(line.version.fields))
        self._tell(Said(replace(message, ran_with=scrubber.value(line.ran_with, pii=False))))


def _likeness(version: Version) -> tuple[str, str]:
    return version.fields["type"], str(version.fields["content"])


def _is_reply(version: Version) -> bool:
    return version.fields["type"] in ("ai", "AIMessageChunk")
