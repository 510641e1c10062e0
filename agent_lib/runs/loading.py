"""Loading what an execution starts from, and working out the graph's input."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langgraph.constants import END
from langgraph.pregel import Pregel

from agent_lib.records.approvals import Decision
from agent_lib.records.formats import count
from agent_lib.runs.execution import HOLD, Execution
from agent_lib.runs.interrupts import innermost, resume_with
from agent_lib.runs.repair import repair
from agent_lib.storage import approvals, journal, runs, traces
from agent_lib.storage.database import Database
from agent_lib.storage.packing import Restorer
from agent_lib.storage.runs import Entry
from agent_lib.storage.unpacking import Reader
from agent_lib.storage.versions import Version
from agent_lib.tracing.blueprint import Graph

Reusable = Mapping[bytes, Version]


def for_message(
    db: Database, execution: Execution, message: HumanMessage, state: Mapping[str, Any] | None
) -> dict[str, Any]:
    execution.transcript.add(execution.packer.versions.of(message))
    said: list[BaseMessage] = []
    unfinished = False
    with db.read() as connection:
        run_id = execution.row.parent_run_id
        while run_id:
            row = runs.row_of(connection, run_id)
            has_state = runs.has_checkpoint(connection, run_id)
            reader = Reader(connection, row.thread_id)
            keys = [entry.key for entry in runs.entries_of(row, reader)]
            sound = row.status == "completed" and not any(m.stand_in for m in reader.messages(keys))
            if not sound and (has_state or row.failure != "blocked"):
                unfinished = True
                said[:0] = Restorer(connection, row.thread_id).messages(keys)
            if has_state:
                execution.saver.start_from(connection, run_id)
                break
            run_id = row.parent_run_id
    mends = _mend(execution, said, has_state=bool(run_id)) if unfinished else []
    return {**(state or {}), "messages": [*mends, message]}


def _mend(execution: Execution, said: list[BaseMessage], has_state: bool) -> list[BaseMessage]:
    graph, config = execution.graph, execution.config
    messages = []
    if has_state:
        if graph.get_state(config).tasks:
            # Keeps the writes of the tasks that finished, which a new input would discard.
            graph.update_state(config, None, as_node=END)
        messages = convert_to_messages(graph.get_state(config).values.get("messages", []))
    mends = repair(messages, said)
    known = set(map(id, messages))
    if closed := [m for m in mends if m.type == "tool" and id(m) not in known]:
        summary = f"answered {count(len(closed), 'tool call')} that an earlier turn left open"
        execution.recorder.guard("Open tool calls", summary, after=[m.text for m in closed])
    elif mends and mends[0].type == "remove":
        execution.recorder.guard("Stray tool results", "dropped results that answer no call")
    return mends


def with_context(db: Database, load: Callable[[Execution], Any], execution: Execution) -> Any:
    """Put back the keys that the stored context lacks, then load."""
    with db.read() as connection:
        restorer = Restorer(connection, execution.row.thread_id, execution.packer)
        execution.context = restorer.value(execution.row.context_key)
    return load(execution)


def from_storage(db: Database, execution: Execution) -> Any:
    """For a run that was paused or stopped, or that another process queued."""
    row, packer = execution.row, execution.packer
    with db.read() as connection:
        entries = runs.entries_of(row, Reader(connection, row.thread_id))
        [message] = Restorer(connection, row.thread_id, packer).messages([entries[0].key])
        raw = runs.raw_input(connection, row.id)
        execution.ledger.next_part = traces.next_part(connection, row.id)
        begun = runs.has_checkpoint(connection, row.id)
    if raw is not None:
        message = message.model_copy(update={"content": raw})
    if not begun:
        return for_message(db, execution, message, row.state)
    asked = packer.versions.of(message)
    if asked.key is None:
        asked.key, asked.exact = entries[0].key, False
    return _resume(db, execution, entries, {entries[0].key: asked})


def _resume(db: Database, execution: Execution, entries: list[Entry], reusable: Reusable) -> Any:
    row, packer = execution.row, execution.packer
    with db.read() as connection:
        restorer = Restorer(connection, row.thread_id, packer, reusable)
        said = restorer.messages([entry.key for entry in entries])
        stand_ins = [m.stand_in for m in runs.transcript_of(row, Reader(connection, row.thread_id))]
        for entry, message, stand_in in zip(entries, said, stand_ins, strict=True):
            if not stand_in:
                execution.transcript.add(packer.versions.of(message), entry.ran_with)
        execution.ledger.journal.records = journal.load(connection, row.id, restorer)
        execution.ledger.journal.approved = [
            approval
            for approval in approvals.of_run(connection, row.id)
            if approval.verdict
            and approval.verdict.decision in ("approve", "edit")
            and approval.verdict.outcome not in ("ran", "failed")
        ]
        execution.saver.start_from(connection, row.id, reusable)
        asks = approvals.last_pause(connection, row.id)
    decided = [
        (ask, Decision(verdict.decision, verdict.args, verdict.message))
        for ask in asks
        if (verdict := ask.approval.verdict) and verdict.decision != "close"
    ]
    state = execution.graph.get_state(execution.config, subgraphs=True)
    waiting = {interrupt.id for interrupt in state.interrupts}
    inner = innermost(state)
    waiting.add(inner.config["configurable"]["checkpoint_id"])
    decided = [(ask, decision) for ask, decision in decided if ask.interrupt_id in waiting]
    if (
        not decided
        and not state.interrupts
        and _at_breakpoint(execution.graph, [*state.next, *inner.next])
    ):
        return HOLD
    return resume_with(decided)


def _at_breakpoint(graph: Graph, upcoming: Sequence[str]) -> bool:
    """LangGraph takes any resume as leave to pass a breakpoint, seen by a person or not."""
    graphs = [graph, *(sub for _, sub in graph.get_subgraphs(recurse=True))]
    return any(
        each.interrupt_after_nodes
        or node in each.interrupt_before_nodes
        or "*" in each.interrupt_before_nodes
        for each in graphs
        if isinstance(each, Pregel)
        for node in upcoming
    )
