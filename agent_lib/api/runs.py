"""Starting, following, stopping and continuing runs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_lib.api.attachments import check_attachments, earlier_blocks
from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.records.errors import Disconnected, InvalidInput
from agent_lib.records.events import Event
from agent_lib.records.messages import Message
from agent_lib.records.runs import Run
from agent_lib.runs.closing import end_run
from agent_lib.runs.live import Catchup
from agent_lib.storage import approvals, runs, threads
from agent_lib.storage.database import Connection
from agent_lib.storage.owners import QUEUE
from agent_lib.storage.runs import RunRow
from agent_lib.storage.unpacking import Reader

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

DEFAULT_AGENT = "assistant"
_THREAD_ID_CHARACTERS = 200
_POLL_SECONDS = 0.1


class Runs(Section):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._recovered = 0.0

    def start(
        self,
        agent: "Agent | str | None",
        text: str,
        *,
        thread_id: str | None = None,
        context: Any = None,
        state: Mapping[str, Any] | None = None,
        blocks: Sequence[dict[str, Any]] = (),
        instead_of: str | None = None,
        model: str | None = None,
        reject_pending: bool = False,
    ) -> Run:
        """Store a message and return while its run goes on.

        `agent` may be a name, or None for the thread's own. `blocks` are content blocks to send
        after the text. `instead_of` starts a branch beside that turn. `model` replaces the
        agent's primary model for this run. A thread keeps the last context it was given.
        """
        self.check_message(text, thread_id, has_blocks=bool(blocks))
        from agent_lib.agents.variants import on_model
        from agent_lib.runs.opening import Request, check_inputs, new_id

        services = self._services
        services.recover()
        with self._db.read() as connection:
            thread = threads.find(connection, thread_id) if thread_id else None
            waiting = threads.open_run(connection, thread) if thread and reject_pending else None
            before = thread.head_run_id if thread else None
            if instead_of:
                other = runs.row_of(connection, instead_of)
                before = other.parent_run_id
                if state is None:
                    state = other.state
        if agent is None or isinstance(agent, str):
            agent = services.registry.get(agent or (thread.agent if thread else DEFAULT_AGENT))
        if model:
            agent = on_model(agent, services.registry.models, model)
        earlier = (
            self._db.fetch(partial(earlier_blocks, run_id=before, agent=agent)) if before else []
        )
        check_attachments(agent, blocks, earlier)
        if context is None:
            context = thread.context if thread and thread.context is not None else agent.context
        if waiting and thread and thread.agent == agent.name:
            check_inputs(agent, context, state)
            self.close(waiting.id, reason="A new message was sent instead.")
        parts: list[Any] = [*([{"type": "text", "text": text}] if text else []), *blocks]
        content = parts if blocks else text
        request = Request(
            content, thread_id or new_id(), context, state, instead_of, person=self._maker
        )
        return self.get(services.executor.start(agent, request))

    def get(self, run_id: str) -> Run:
        return self._db.fetch(lambda connection: runs.get(connection, run_id))

    def wait(self, run_id: str) -> Run:
        """The run, once it has ended or paused. Ctrl-C stops it."""
        running: set[str] = set()
        try:
            while True:
                if executor := self._services.running:
                    executor.wait(run_id)
                if run_id not in running and (run := self.get(run_id)).status != "running":
                    break
                self._pause()
                running = self._services.running_ids(_POLL_SECONDS)
        except KeyboardInterrupt:
            if executor := self._services.running:
                executor.stop(run_id)
            raise
        return run

    def follow(self, run_id: str) -> Iterator[Event | None]:
        """A run's events until it ends or pauses, beginning with its transcript so far.

        None comes after each quarter of a second with no event, so that a follower can give up.
        """
        executor = self._services.running
        return (executor and executor.follow(run_id)) or self._poll(run_id)

    def stop(self, run_id: str) -> Run:
        """Stop a run in whichever process it is, or close a paused one, and wait for that."""
        if executor := self._services.running:
            executor.stop(run_id)
        queue = self._services.queue
        with self._db.write() as connection:
            row = runs.row_of(connection, run_id)
            if row.status == "running":
                runs.change(connection, run_id, stop_requested=True)
                if queue and row.job_id:
                    queue.cancel(connection, row.job_id)
                if row.owner == QUEUE:
                    end_run(connection, run_id, "stopped")
        run = self.wait(run_id)
        return self.close(run_id) if run.status == "paused" else run

    def close(self, run_id: str, *, reason: str | None = None, by: str | None = None) -> Run:
        """End a paused run without running anything, which needs no agent."""
        with self._db.write() as connection:
            erase = close_paused(connection, run_id, self._by(by), reason)
        if erase:
            self._db.erase()
        return self.get(run_id)

    def workers(self) -> int | None:
        """How many workers are alive, or None if each process does its own runs."""
        queue = self._services.queue
        return queue.workers() if queue else None

    def can_resume(self, run_id: str) -> bool:
        with self._db.read() as connection:
            return _obstacle(connection, runs.row_of(connection, run_id)) is None

    def resume(self, run_id: str) -> Run:
        """Continue a stopped or failed run from its last step. No tool that started runs again."""
        services = self._services
        services.recover()
        run = self.get(run_id)
        agent = services.agent_at(run.agent, run.code_version)
        executor = services.executor
        with self._db.write() as connection:
            if obstacle := _obstacle(connection, runs.row_of(connection, run_id)):
                raise InvalidInput(f"Run {run_id} cannot be continued: {obstacle}.")
            executor.claim(connection, run_id)
            row = runs.row_of(connection, run_id)
        executor.resume(agent, row)
        return self.get(run_id)

    def check_message(self, text: str, thread_id: str | None, has_blocks: bool = False) -> None:
        """Refuse a message that `start` would, before the wait for an agent to load."""
        limit = self._services.settings.limits.message_characters
        if not isinstance(text, str):
            raise InvalidInput(f"The message must be text, not {type(text).__name__}.")
        if len(text) > limit:
            raise InvalidInput(
                f"The message has {len(text):,} characters, and the limit is {limit:,} "
                "(limits.message_characters)."
            )
        if not text.strip() and not has_blocks:
            raise InvalidInput("The message is empty.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidInput(
                f"The message is not valid Unicode at character {error.start + 1}. Send UTF-8."
            ) from None
        if thread_id is not None and not (
            isinstance(thread_id, str)
            and 0 < len(thread_id) <= _THREAD_ID_CHARACTERS
            and thread_id.isprintable()
        ):
            raise InvalidInput(f"A thread id is 1 to {_THREAD_ID_CHARACTERS} printable characters.")

    def _poll(self, run_id: str) -> Iterator[Event | None]:
        """Follow a run of another process through the database."""
        catchup = Catchup()

        def look(connection: Connection) -> tuple[RunRow, list[Message]]:
            row = runs.row_of(connection, run_id)
            return row, runs.transcript_of(row, Reader(connection, row.thread_id))

        while True:
            row, messages = self._db.fetch(look)
            yield from catchup.events(messages, row.draft, row.live)
            if row.status != "running":
                return
            yield None
            self._pause()

    def _pause(self) -> None:
        time.sleep(_POLL_SECONDS)
        # However many wait, one of them a second looks for runs whose process has died.
        if time.monotonic() > self._recovered + 1:
            self._recovered = time.monotonic()
            with suppress(Disconnected):
                self._services.recover()


def close_paused(connection: Connection, run_id: str, by: str, reason: str | None) -> bool:
    """True if `Database.erase` is due."""
    if runs.row_of(connection, run_id).status != "paused":
        return False
    approvals.close_pending(connection, run_id, by, reason)
    return end_run(connection, run_id, "stopped")


def _obstacle(connection: Connection, row: RunRow) -> str | None:
    if row.status not in ("stopped", "failed"):
        return f"it is {row.status}"
    if threads.get(connection, row.thread_id).head_run_id != row.id or (
        runs.newest_descendant(connection, row) != row.id
    ):
        return "its thread has gone on since"
    if not runs.has_checkpoint(connection, row.id):
        # No tool has started, so it can begin again, if its message is still as it was sent.
        asked = runs.transcript_of(row, Reader(connection, row.thread_id))[:1]
        if row.origin != "chat" or asked[0].withheld:
            return "it ended before any state was saved. Send its message again"
    if row.failure in ("blocked", "bad_tool_call", "limit"):
        return "it would end the same way"
    for ask in approvals.last_pause(connection, row.id):
        decision = ask.approval.verdict and ask.approval.verdict.decision
        if decision == "close" or (decision == "reject" and ask.approval.kind != "tool"):
            return "it was closed while it waited for a decision"
    return None
