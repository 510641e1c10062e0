"""The state that a run left, delta channels included, read without LangGraph."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, select

from agent_lib.storage.database import Connection
from agent_lib.storage.objects import decompress
from agent_lib.storage.runs import RunRow
from agent_lib.storage.tables.runs import checkpoints, runs
from agent_lib.storage.traces import channels_of
from agent_lib.storage.unpacking import Reader, loads

_ROW = (
    select(checkpoints.c.body, checkpoints.c.base_run_id, runs.c.thread_id)
    .join(runs)
    .where(checkpoints.c.run_id == bindparam("run_id"))
)


@dataclass(frozen=True)
class RunState:
    context: Any
    values: dict[str, Any]
    """Every state key but `messages`."""
    rebuilt: frozenset[str]
    """Keys that are stored as their writes. The agent's own reducer is not run to show them:
    dicts are merged, with None deleting an entry, and other writes are listed."""


@dataclass(frozen=True)
class _Overwrite:
    value: Any


class _WriteReader(Reader):
    def tagged(self, tag: str, payload: Any) -> Any:
        return _Overwrite(payload) if tag == "overwrite" else super().tagged(tag, payload)


def state_of(connection: Connection, row: RunRow) -> RunState:
    values = channels_of(connection, row)
    values.pop("messages", None)
    rebuilt = {name: _replay(writes) for name, writes in _writes(connection, row).items() if writes}
    return RunState(row.context, values | rebuilt, frozenset(rebuilt))


def _writes(connection: Connection, row: RunRow) -> dict[str, list[Any]]:
    """Each delta channel's writes, oldest first, from its last snapshot or the thread's start."""
    writes: dict[str, list[Any]] = {}
    unseeded: set[str] | None = None
    run_id = row.id
    while unseeded != set() and (stored := connection.execute(_ROW, {"run_id": run_id}).first()):
        root = loads(decompress(stored.body)).get("")
        history = _WriteReader(connection, stored.thread_id).unpack(root[1]) if root else {}
        unseeded = history.keys() - {"messages"} if unseeded is None else unseeded
        for name in sorted(unseeded & history.keys()):
            earlier = [value for _, _, value in history[name]["writes"]]
            if "seed" in history[name]:
                earlier.insert(0, _Overwrite(history[name]["seed"]))
                unseeded.remove(name)
            writes[name] = earlier + writes.get(name, [])
        run_id = stored.base_run_id
    return writes


def _replay(writes: list[Any]) -> Any:
    start = max((at for at, each in enumerate(writes) if isinstance(each, _Overwrite)), default=0)
    parts = [each.value if isinstance(each, _Overwrite) else each for each in writes[start:]]
    if all(isinstance(part, dict) for part in parts):
        merged = {name: item for part in parts for name, item in part.items()}
        return {name: item for name, item in merged.items() if item is not None}
    return [item for part in parts for item in (part if isinstance(part, list) else [part])]
