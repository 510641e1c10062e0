"""Noting each tool call before it starts, and answering from the notes when it comes round again.

LangGraph runs a whole task again when it resumes one, tools that had already run included.
"""

import json
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from typing import Any, cast

from langchain_core.messages import ToolMessage

from agent_lib.records.approvals import Approval, Outcome
from agent_lib.records.messages import STAND_IN
from agent_lib.runs.closing import UNKNOWN
from agent_lib.storage.journal import Record
from agent_lib.storage.packing import Packer
from agent_lib.tracing.policy import Invocation, Substitute
from agent_lib.tracing.recorder import status_after

_OUTCOMES: dict[str, Outcome] = {
    "cancelled": "waiting",
    "started": "started",
    "interrupted": "started",
    "finished": "ran",
    "failed": "failed",
}


class Journal:
    def __init__(self, packer: Packer) -> None:
        self.records: dict[str, Record] = {}
        self.approved: list[Approval] = []
        """Approved calls that have not started."""
        self.unreported: set[str] = set()
        """The tasks in which a tool has ended, whose writes must be stored at once."""
        self._packer = packer
        self._seen: Counter[str] = Counter()
        self._keys: dict[Invocation, str] = {}
        self._approvals: dict[str, tuple[str, Any]] = {}
        self._dirty: set[str] = set()
        self._lock = threading.Lock()

    @property
    def changed(self) -> bool:
        return bool(self._dirty)

    def earlier(self, invocation: Invocation) -> Record | None:
        """What came of this very call before a pause, a stop or a crash."""
        # Arguments tell calls apart only if nothing else does: a hook may stamp them each time.
        which = invocation.call_id or self._packer.scrubber.value(invocation.args, pii=False)
        call = [invocation.namespace, invocation.tool.name, which]
        name = blake2b(json.dumps(call, sort_keys=True).encode(), digest_size=12).hexdigest()
        with self._lock:
            # Retry middleware makes the same call several times over, and each has its own record.
            self._seen[name] += 1
            key = self._keys[invocation] = f"{name}.{self._seen[name]}"
        record = self.records.get(key)
        return None if record is None or record.state in ("cancelled", "interrupted") else record

    def start(self, invocation: Invocation, message_id: str | None) -> None:
        record = Record(
            invocation.tool.name,
            invocation.call_id,
            message_id,
            invocation.subagent,
            invocation.wrapped,
            time.time(),
        )
        with self._lock:
            key = self._keys[invocation]
            self.records[key] = record
            self._dirty.add(key)
            name = key.partition(".")[0]
            if name not in self._approvals and (approval := self._approval_for(invocation)):
                self._approvals[name] = approval.id, invocation.args

    def cancel(self, invocation: Invocation) -> None:
        """The start could not be stored, so the tool did not run."""
        with self._lock:
            key = self._keys.pop(invocation)
            self.records[key] = replace(self.records[key], state="cancelled")
            self._dirty.add(key)

    def end(self, invocation: Invocation, result: Any, error: BaseException | None) -> None:
        with self._lock:
            if (key := self._keys.pop(invocation, None)) is None:
                return
            record = self.records[key]
            if error is None:
                record = replace(record, state="finished", result=result)
            elif status_after(error) == "error":
                raised = type(error).__name__, str(error), type(error).__module__
                record = replace(record, state="failed", error=raised)
            elif status_after(error) != "stopped":
                record = replace(record, state="interrupted")
            self.records[key] = record
            self._dirty.add(key)
            self.unreported.add(invocation.namespace.rpartition(":")[2])

    def take_changes(self) -> tuple[dict[str, dict[str, Any]], dict[str, tuple[Outcome, Any]]]:
        """The records to store, and the outcome and arguments of each approval that they answer."""
        with self._lock:
            changed = {key: self.records[key] for key in sorted(self._dirty)}
            self._dirty.clear()
        outcomes = {}
        for key, record in changed.items():
            if approval := self._approvals.get(key.partition(".")[0]):
                refused = getattr(record.result, "status", None) == "error"
                args = self._packer.scrubber.value(approval[1], pii=False)
                outcomes[approval[0]] = "failed" if refused else _OUTCOMES[record.state], args
        return {key: self._prepare(record) for key, record in changed.items()}, outcomes

    def _prepare(self, record: Record) -> dict[str, Any]:
        try:
            result = self._packer.prepare(record.result)
        except TypeError:  # Code that calls a tool directly can get any object back.
            return {**vars(record), "state": "started", "result": None}
        error = record.error and list(map(self._packer.scrubber.error, record.error))
        return {**vars(record), "result": result, "error": error}

    def _approval_for(self, invocation: Invocation) -> Approval | None:
        def likeness(approval: Approval) -> tuple[bool, bool]:
            edited = approval.verdict and approval.verdict.args
            args = approval.args if edited is None else edited
            return approval.call_id == invocation.call_id, args == invocation.args

        named = (each for each in self.approved if each.tool == invocation.tool.name)
        best = max(named, key=likeness, default=None)
        if best is None or not (any(likeness(best)) or best.call_id is None):
            return None
        self.approved.remove(best)
        return best


def replay(record: Record, invocation: Invocation) -> Substitute:
    if record.state == "finished":
        return Substitute(record.result)
    if record.error:
        return Substitute(error=_rebuilt(*record.error))
    if invocation.call_id is None:
        return Substitute(UNKNOWN)
    return Substitute(
        ToolMessage(
            UNKNOWN,
            name=invocation.tool.name,
            tool_call_id=invocation.call_id,
            status="error",
            response_metadata={STAND_IN: "unknown"},
        )
    )


def _rebuilt(name: str, text: str, module: str) -> Exception:
    """An error that the same `except` clauses catch. Its class's own constructor is not run."""
    known = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    plain = {"__init__": Exception.__init__, "__str__": Exception.__str__}
    if isinstance(known, type) and issubclass(known, Exception):
        with suppress(TypeError):  # Some classes cannot be extended, or made from a text.
            return cast(Exception, type(name, (known,), plain)(text))
    return cast(Exception, type(name, (RuntimeError,), plain)(text))
