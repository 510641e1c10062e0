"""A checkpointer that buffers one run in memory and stores only what is needed to go on from it.

A run has one row: for each namespace the newest checkpoint, its pending writes, and the writes to
delta channels since the run before, which is the only place where their values live.
"""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import wraps
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME, TASKS
from sqlalchemy import bindparam, select

from agent_lib.storage.database import Connection, Database, upsert
from agent_lib.storage.objects import compress, decompress
from agent_lib.storage.packing import Packer, Restorer
from agent_lib.storage.tables.runs import checkpoints, runs
from agent_lib.storage.unpacking import dumps, loads
from agent_lib.storage.versions import Version

Writes = Sequence[tuple[str, Any]]
History = Mapping[str, DeltaChannelHistory]

_ROW = (
    select(checkpoints.c.body, checkpoints.c.base_run_id, runs.c.thread_id)
    .join(runs)
    .where(checkpoints.c.run_id == bindparam("run_id"))
)
_SAVE = upsert(checkpoints)


class _ByReference:
    """Stands in for the buffer's serializer. The shallow copy guards against in-place reducers."""

    def dumps_typed(self, obj: Any) -> tuple[str, Any]:
        return "reference", obj.copy() if type(obj) in (list, dict, set) else obj

    def loads_typed(self, data: tuple[str, Any]) -> Any:
        return self.dumps_typed(data[1])[1]


class RunSaver(InMemorySaver):
    # LangGraph then refuses a `TranscriptChannel`, whose entries this saver would not keep.
    get_transcript = BaseCheckpointSaver.get_transcript
    aget_transcript = BaseCheckpointSaver.aget_transcript

    def __init__(self, db: Database, packer: Packer, run_id: str) -> None:
        super().__init__(serde=_ByReference())
        self._db = db
        self._packer = packer
        self._run_id = run_id
        self._thread_id = packer.objects.thread_id
        self._base_run_id: str | None = None
        self._earlier: dict[str, History] = {}
        self._packed: dict[str, list[bytes]] = {}
        self._prepared: dict[Any, tuple[Any, int, Any]] = {}
        """The calls and results of the current step, which each of its tools commits again."""
        self._lock = threading.RLock()
        self.scrubbed_keys: set[str] = set()
        """The state keys that are stored without a value that PII middleware removes."""
        self.watched_tasks: set[str] = set()
        self.on_writes: Callable[[str, Writes], None] = lambda namespace, writes: None
        """Told of the writes of each of `watched_tasks`, with their namespace."""

    def start_from(
        self, connection: Connection, run_id: str, reusable: Mapping[bytes, Version] | None = None
    ) -> None:
        """Fill the buffer from this run's own row, or from that of the run that it follows."""
        row = connection.execute(_ROW, {"run_id": run_id}).one()
        own = run_id == self._run_id
        self._base_run_id = row.base_run_id if own else run_id
        restorer = self._restorer(connection, row.thread_id, reusable)
        for namespace, (state, history) in loads(decompress(row.body)).items():
            if own or _outlives_run(namespace):
                self._restore(namespace, *restorer.unpack(state))
            if own:
                self._earlier[namespace] = restorer.unpack(history)
        if row.thread_id == self._thread_id:
            self._packer.objects.stored.update(restorer.objects.bodies)

    def pack(self, *, finished: bool) -> bytes | None:
        """The run's row. A finished run has no more use for its subagents' namespaces."""
        with self._lock:
            namespaces = [
                namespace
                for namespace, saved in self.storage[self._thread_id].items()
                if saved and (not finished or _outlives_run(namespace))
            ]
            for namespace in namespaces:
                if namespace not in self._packed or not namespace:
                    self._packed[namespace] = self._pack(namespace)
            packed = {namespace: self._packed[namespace] for namespace in namespaces}
        return compress(dumps(packed)) if packed else None

    def forget_packed(self) -> None:
        with self._lock:
            self._prepared.clear()

    def save(self, connection: Connection, body: bytes) -> None:
        row = {"run_id": self._run_id, "base_run_id": self._base_run_id, "body": body}
        connection.execute(_SAVE, row)

    def has_subgraph(self, namespace: str) -> bool:
        """Whether the task with this namespace has run a graph that can be resumed."""
        with self._lock:
            return bool(self.storage[self._thread_id].get(namespace))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._lock:
            saved = super().get_tuple(config)
        # LangGraph updates the versions of the checkpoint that it is given in place.
        return saved and saved._replace(checkpoint=_with_own_versions(saved.checkpoint))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        with self._lock:
            self._packed.pop(_namespace(config), None)
            if not _namespace(config):
                self._prepared.clear()
            return super().put(config, checkpoint, metadata, new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        with self._lock:
            self._packed.pop(_namespace(config), None)
            self._forget_answered(config, writes, task_id)
            super().put_writes(config, writes, task_id, task_path)
        if task_id in self.watched_tasks:
            self.on_writes(_namespace(config), writes)

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        if task_id in self.watched_tasks:
            await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)
        else:
            self.put_writes(config, writes, task_id, task_path)

    def get_next_version(self, current: Any, channel: None) -> Any:
        # The buffer holds one line of history, so versions need no random part to tell forks apart.
        return (current or 0) + 1

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> History:
        history = self._own_history(config, channels)
        run_id = self._base_run_id if _outlives_run(_namespace(config)) else None
        with self._db.read() as connection:
            while run_id and any("seed" not in each for each in history.values()):
                row = connection.execute(_ROW, {"run_id": run_id}).one()
                if packed := loads(decompress(row.body)).get(_namespace(config)):
                    restorer = self._restorer(connection, row.thread_id)
                    history = _after(restorer.unpack(packed[1]), history)
                run_id = row.base_run_id
        return history

    def _forget_answered(self, config: RunnableConfig, writes: Writes, task_id: str) -> None:
        """LangGraph keeps listing an interrupt whose task has taken its answer but not finished.

        Sent again, that answer would go to the task's next interrupt, which nobody has seen.
        """
        fresh = dict(writes)
        if RESUME not in fresh:
            return
        place = config["configurable"]
        saved = self.writes.get(
            (place["thread_id"], _namespace(config), place["checkpoint_id"]), {}
        )
        earlier = saved.get((task_id, WRITES_IDX_MAP[INTERRUPT]))
        answered = {each.id for each in self.serde.loads_typed(earlier[2])} if earlier else set()
        answered -= {each.id for each in fresh.get(INTERRUPT, ())}
        # The tasks that the subgraph runs in list its interrupts as well.
        for (_, namespace, _), others in self.writes.items() if answered else ():
            for key, (task, channel, value, path) in list(others.items()):
                if channel == INTERRUPT:
                    self._packed.pop(namespace, None)
                    left = [i for i in self.serde.loads_typed(value) if i.id not in answered]
                    others[key] = task, channel, self.serde.dumps_typed(left), path
                    if not left:
                        del others[key]

    def _own_history(self, config: RunnableConfig, channels: Sequence[str]) -> History:
        with self._lock:
            buffered = super().get_delta_channel_history(config=config, channels=channels)
        return _after(self._earlier.get(_namespace(config), {}), buffered)

    def _restorer(
        self,
        connection: Connection,
        thread_id: str,
        reusable: Mapping[bytes, Version] | None = None,
    ) -> Restorer:
        packer = self._packer if thread_id == self._thread_id else None
        return Restorer(connection, thread_id, packer, reusable)

    def _config(self, namespace: str) -> RunnableConfig:
        return {"configurable": {"thread_id": self._thread_id, "checkpoint_ns": namespace}}

    def _pack(self, namespace: str) -> list[bytes]:
        prepare = self._packer.prepare
        saved = super().get_tuple(self._config(namespace))
        assert saved is not None
        values = saved.checkpoint["channel_values"]
        checkpoint = {
            **saved.checkpoint,
            "channel_values": {
                name: self._prepare_once((namespace, name), saved.checkpoint["id"], value)
                if name == TASKS
                else self._prepare(name, value)
                for name, value in values.items()
            },
        }
        pending = self.writes.get((self._thread_id, namespace, saved.checkpoint["id"]), {})
        writes = [
            [task, index, channel, self._prepare_once((task, index), value, value), path]
            for (task, index), (_, channel, (_, value), path) in pending.items()
        ]
        # A channel that has a version but no value is rebuilt from its writes.
        absent = [
            name
            for name in saved.checkpoint["channel_versions"]
            if name not in values and not name.startswith(("branch:", "join:", "__"))
        ]
        history = {
            name: {
                **({"seed": prepare(each["seed"])} if "seed" in each else {}),
                "writes": [
                    [task, name, self._prepare(name, value)] for task, _, value in each["writes"]
                ],
            }
            for name, each in self._own_history(saved.config, absent).items()
        }
        return [dumps([checkpoint, prepare(saved.metadata, False), writes]), dumps(history)]

    def _prepare(self, channel: str, value: Any) -> Any:
        before = self._packer.removed_outside_messages
        prepared = self._packer.prepare(value)
        if self._packer.removed_outside_messages > before and not channel.startswith("__"):
            self.scrubbed_keys.add(channel)
        return prepared

    def _prepare_once(self, place: Any, source: Any, value: Any) -> Any:
        """Again only if `source` is another object, or there is more to scrub."""
        known, learned = self._prepared.get(place), self._packer.scrubber.learned
        if known is None or known[0] is not source or known[1] != learned:
            known = self._prepared[place] = source, learned, self._packer.prepare(value)
        return known[2]

    def _restore(
        self, namespace: str, checkpoint: Checkpoint, metadata: Any, writes: list[list[Any]]
    ) -> None:
        for name, value in checkpoint["channel_values"].items():
            if name != "messages":
                self._packer.scrubber.spare(value)
        self.put(self._config(namespace), checkpoint, metadata, checkpoint["channel_versions"])
        self.writes[self._thread_id, namespace, checkpoint["id"]] = {
            (task, index): (task, channel, self.serde.dumps_typed(value), path)
            for task, index, channel, value, path in writes
        }


def save_in_place(original: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    """LangGraph hands each save to another thread, which costs more than buffering it does."""

    @wraps(original)
    def submit(executor: Any, work: Any, /, *args: Any, **options: Any) -> Future[Any]:
        # A save is a method of the saver, or of the loop that holds it.
        owner = getattr(work, "__self__", None)
        if options or not isinstance(getattr(owner, "checkpointer", owner), RunSaver):
            return original(executor, work, *args, **options)
        done: Future[Any] = Future()
        done.set_result(work(*args))
        return done

    return submit


def _with_own_versions(checkpoint: Checkpoint) -> Checkpoint:
    return {
        **checkpoint,
        "channel_versions": dict(checkpoint["channel_versions"]),
        "versions_seen": {node: dict(seen) for node, seen in checkpoint["versions_seen"].items()},
    }


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _outlives_run(namespace: str) -> bool:
    """A namespace with a task id in it belongs to one call of a subagent."""
    return ":" not in namespace


def _after(older: History, newer: History) -> History:
    return {
        name: each
        if "seed" in each or name not in older
        else {**older[name], "writes": [*older[name]["writes"], *each["writes"]]}
        for name, each in newer.items()
    }
