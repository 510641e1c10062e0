"""Bringing a run to its end in the database. It needs no LangChain, so any command can recover."""

import time
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from agent_lib.records.approvals import Outcome
from agent_lib.records.messages import STAND_IN, Message, StandIn, ToolCall
from agent_lib.records.runs import Failure, RunStatus
from agent_lib.storage import approvals, journal, runs, search, usage
from agent_lib.storage.database import Connection
from agent_lib.storage.journal import Record
from agent_lib.storage.objects import ObjectWriter
from agent_lib.storage.runs import Entry
from agent_lib.storage.unpacking import Reader, dumps

UNKNOWN = (
    "Outcome unknown: this tool started but never reported back, so it may or may not have taken "
    "effect. Do not call it again unless the user asks you to."
)
NOT_RUN = "This tool call was not executed: the turn ended before it could run."
_LOST = "This tool ran to its end, but the turn ended before its result could be passed on."
_STATES = {"finished": "finished", "failed": "failed", "interrupted": "did not finish"}


def end_run(
    connection: Connection,
    run_id: str,
    status: RunStatus,
    error: str | None = None,
    failure: Failure | None = None,
    at: float | None = None,
) -> bool:
    """Answer the run's open tool calls and set its status. True if `Database.erase` is due."""
    row = runs.row_of(connection, run_id)
    reader = Reader(connection, row.thread_id)
    entries = runs.entries_of(row, reader)
    messages: list[Message] = reader.messages([entry.key for entry in entries])
    if status != "completed" or any(unanswered(messages)):
        stored = journal.load(connection, run_id, reader).values()
        records = [record for record in stored if record.state != "cancelled"]
        writer = ObjectWriter(row.thread_id)
        relayed = row.live and failure == "crashed" and row.live["after"] >= len(messages)
        draft = row.live["text"] if relayed else row.draft
        for place, fields in reversed(list(_stand_ins(messages, records, draft, status))):
            entries.insert(place, Entry(writer.put(dumps(fields))))
            messages.insert(place, Message.from_fields(fields))
        writer.flush(connection)
    answer = _answer(messages, entries) if status != "failed" else None
    runs.change(
        connection,
        run_id,
        status=status,
        error=error,
        failure=failure,
        ended_at=at or time.time(),
        owner=None,
        draft=None,
        live=None,
        answer=answer,
        transcript=runs.pack_transcript(entries),
    )
    search.index(connection, run_id, messages)
    usage.count_run(connection, run_id)
    if row.origin == "recorded":  # The script keeps its own state and makes its own decisions.
        return False
    if status == "completed":
        journal.clear(connection, run_id)
    # After a crash, a decision that was not acted on still stands: continuing carries it out.
    settle_approvals(connection, run_id, ended=True, keep_waiting=failure in ("crashed", "storage"))
    return runs.drop_raw_input(connection, run_id)


def settle_approvals(
    connection: Connection, run_id: str, *, ended: bool, keep_waiting: bool = False
) -> None:
    """Give an outcome to the decisions that the run will do no more about."""
    for approval in approvals.of_run(connection, run_id):
        verdict = approval.verdict
        outcome: Outcome | None = None
        if verdict and verdict.outcome == "started" and ended:
            outcome = "unknown"
        elif verdict and verdict.outcome == "waiting" and not keep_waiting:
            if approval.kind != "tool":
                outcome = "not_run" if verdict.decision == "reject" else "continued"
            elif ended or verdict.decision in ("reject", "respond"):
                outcome = "not_run"
        if outcome:
            approvals.set_outcome(connection, approval.id, outcome)


def unanswered(messages: Sequence[Message]) -> Iterator[tuple[int, Message, ToolCall]]:
    """Each tool call with no result: where its result belongs, its message and the call."""
    for at, message in enumerate(messages):
        if message.tool_calls:
            end = at + 1
            while end < len(messages) and messages[end].role == "tool":
                end += 1
            answered = {result.tool_call_id for result in messages[at + 1 : end]}
            for call in message.tool_calls:
                if call.id and call.id not in answered:
                    answered.add(call.id)
                    yield end, message, call


def _stand_ins(
    messages: Sequence[Message], records: list[Record], draft: str | None, status: RunStatus
) -> Iterator[tuple[int, dict[str, Any]]]:
    told: list[Record] = []
    for at, message, call in unanswered(messages):
        during = [record for record in records if record.message_id == message.id]
        own = [r for r in during if r.call_id == call.id and not r.subagent]
        kind, text = _outcome(call, own[-1] if own else None)
        if own and (inner := [record for record in during if record.subagent]):
            text += f" Its subagent's tool calls so far: {_progress(inner)}."
            told += inner
        told += own
        fields = {"name": call.name, "tool_call_id": call.id}
        failed = kind != "result_lost" or text.startswith(_LOST)
        yield at, {**_fields("tool", text, kind), **fields, "status": _status(failed)}
    # Tools of a subgraph, whose messages never reached the thread.
    shown = {message.tool_call_id for message in messages if message.role == "tool"}
    hidden = [
        record
        for record in records
        if record not in told
        and (record.state == "started" or not (record.subagent or record.call_id in shown))
    ]
    if hidden and status != "completed":
        text = f"The turn ended early, after these tool calls had been made: {_progress(hidden)}."
        yield len(messages), _fields("ai", text, "unknown")
    if draft and status != "completed":
        yield len(messages), _fields("ai", draft, "partial")


def _outcome(call: ToolCall, record: Record | None) -> tuple[StandIn, str]:
    if call.error:
        return "not_run", "This tool call was not executed: its arguments were not valid JSON."
    if record is None:
        return "not_run", NOT_RUN
    if record.error:
        return "failed", f"This tool failed with {record.error[0]}: {record.error[1]}"
    if record.state == "interrupted":
        return "unknown", "This tool started, paused for a person, and was never continued."
    if record.state == "started":
        return "unknown", UNKNOWN
    # A result that a hook had yet to see may be one that the hook would have filtered.
    if isinstance(record.result, Message) and not record.wrapped:
        return "result_lost", record.result.text
    return "result_lost", _LOST


def _status(failed: bool) -> str:
    return "error" if failed else "success"


def _progress(records: Sequence[Record]) -> str:
    return ", ".join(f"{r.tool} ({_STATES.get(r.state, 'outcome unknown')})" for r in records)


def _fields(kind: str, text: str, why: StandIn) -> dict[str, Any]:
    return {"type": kind, "content": text, "id": uuid4().hex, "response_metadata": {STAND_IN: why}}


def _answer(messages: Sequence[Message], entries: Sequence[Entry]) -> bytes | None:
    """The last reply, or the last result if a tool's result was the agent's last word."""
    for at, message in reversed(list(enumerate(messages))):
        if message.role in ("assistant", "tool") and message.stand_in in (None, "partial"):
            return entries[at].key
    return None
