"""Acknowledging a message: the transaction that creates its run, and its thread if that is new."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, ValidationError

from agent_lib.agents.agent import Agent
from agent_lib.records.errors import InvalidInput, ThreadBusy, ThreadPaused
from agent_lib.records.messages import Message
from agent_lib.records.people import NOBODY
from agent_lib.records.runs import Origin, Thread
from agent_lib.records.wording import excerpt
from agent_lib.runs.closing import settle_approvals
from agent_lib.storage import approvals, people, runs, search, threads
from agent_lib.storage.database import Connection
from agent_lib.storage.packing import Packer
from agent_lib.storage.runs import Entry, RunRow
from agent_lib.tracing.changes import plain
from agent_lib.tracing.serializing import packed_outline


@dataclass(frozen=True)
class Request:
    content: str | list[str | dict[Any, Any]]
    thread_id: str
    context: Any = None
    state: Mapping[str, Any] | None = None
    instead_of: str | None = None
    """A turn that this one is an alternative to: it starts from the state that that one did."""
    origin: Origin = "chat"
    source_thread_id: str | None = None
    """For a new thread: the thread with which it is deleted."""
    person: str = NOBODY
    """For a new thread: its owner. A turn always belongs to the owner of its thread."""


def new_id() -> str:
    return uuid4().hex[:16]


def open_run(
    connection: Connection,
    agent: Agent,
    request: Request,
    message: BaseMessage | None,
    packer: Packer,
    owner: str,
    **columns: Any,
) -> RunRow:
    """`columns` may give the run's id. Call `packer.objects.committed` after the transaction."""
    thread = threads.find(connection, request.thread_id)
    if thread and request.origin != "recorded":
        _check_free(connection, thread, agent)
        if thread.head_run_id:
            settle_approvals(connection, thread.head_run_id, ended=True)
    parent_run_id = thread.head_run_id if thread else None
    if request.instead_of:
        other = runs.row_of(connection, request.instead_of)
        if other.thread_id != request.thread_id and request.origin == "chat":
            raise InvalidInput(f"Run {other.id} is not a turn of thread {request.thread_id}.")
        parent_run_id = other.parent_run_id
    packer.scrubber.spare([plain(request.context), plain(request.state)])
    context = packer.scrubber.value(given := plain(request.context))
    context_key = packer.put(given) if context != given else None
    if thread and thread.head_run_id and given and given == thread.context:
        context_key = runs.row_of(connection, thread.head_run_id).context_key
    version = packer.versions.of(message) if message else None
    said = [Message.from_fields(packer.scrubber.value(version.fields))] if version else []
    text = said[0].text if said else ""
    run_id = columns.pop("id", None) or new_id()
    person = people.person_of(connection, "thread", thread.id) if thread else request.person
    latest = {"head_run_id": run_id, "context": context}
    if thread is None:
        threads.add(
            connection,
            id=request.thread_id,
            title=excerpt(text, 60) or "Untitled",
            agent=agent.name,
            origin=request.origin,
            source_thread_id=request.source_thread_id,
            person=person,
            **latest,
        )
    else:
        threads.change(connection, thread.id, updated_at=time.time(), **latest)
    runs.add(
        connection,
        id=run_id,
        thread_id=request.thread_id,
        parent_run_id=parent_run_id,
        origin=request.origin,
        agent=agent.name,
        code_version=agent.version,
        owner=owner,
        person=person,
        partial=agent.blueprint is None,
        scripted=agent.scripted,
        prompt=excerpt(text, 200),
        context=context,
        context_key=context_key,
        state=packer.scrubber.value(plain(request.state)),
        outline=packer.objects.put(packed_outline(agent.graph)),
        transcript=runs.pack_transcript([Entry(packer.key_of(version))] if version else []),
        **columns,
    )
    packer.objects.flush(connection)
    if request.origin != "recorded":  # Those are most often stored whole, at their end.
        search.index(connection, run_id, said)
    return runs.row_of(connection, run_id)


def _check_free(connection: Connection, thread: Thread, agent: Agent) -> None:
    if thread.origin != "chat":
        raise InvalidInput(
            f"Thread {thread.id} was not started in Hookline's chat, so it has no state to go on "
            "from. Start a new thread."
        )
    if thread.agent != agent.name:
        raise InvalidInput(
            f"Thread {thread.id} belongs to agent {thread.agent}, not {agent.name}. "
            "Start a new thread, or pass that agent."
        )
    if (row := threads.open_run(connection, thread)) is None:
        return
    if row.status == "running":
        raise ThreadBusy(f"Thread {thread.id} is still answering. Wait for it, or stop it.")
    waiting = ", ".join(approval.id for approval in approvals.pending_of(connection, row.id))
    raise ThreadPaused(
        f"Thread {thread.id} waits for a decision on approval {waiting}. Decide first, or reject "
        "what is pending and send (--reject-pending)."
    )


def check_inputs(agent: Agent, context: Any, state: Mapping[str, Any] | None) -> None:
    """LangGraph drops unknown state keys without a word, and fails late on a bad context."""
    builder = getattr(agent.graph, "builder", None)
    if state and builder:
        known = [name for name in builder.schemas[builder.input_schema] if name != "messages"]
        for name in state:
            if name not in known:
                keys = ", ".join(known) or "none"
                raise InvalidInput(f"The agent takes no state key {name!r}. It takes: {keys}.")
    schema = agent.graph.context_schema
    if not (isinstance(context, dict) and isinstance(schema, type)):
        return
    if dataclasses.is_dataclass(schema) or issubclass(schema, BaseModel):
        try:
            schema(**context)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise InvalidInput(
                f"The context does not fit the agent: {'; '.join(faults)}."
            ) from None
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"The context does not fit the agent: {error}.") from None
