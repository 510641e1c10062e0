"""Where Hookline steps into a run. Each step leaves a guard span on the timeline."""

import json
import threading
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import invalid_tool_call

from agent_lib.agents import loop
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.errors import StorageError
from agent_lib.records.events import Activity, Restart, Token
from agent_lib.records.formats import count
from agent_lib.records.messages import Message
from agent_lib.runs.failures import Refused
from agent_lib.runs.journal import replay
from agent_lib.storage.journal import Record
from agent_lib.tracing.model_calls import finish_reason
from agent_lib.tracing.policy import Invocation, Policy, Substitute
from agent_lib.tracing.recorder import current

if TYPE_CHECKING:
    from agent_lib.runs.execution import Execution

_CUT_SHORT = ("length", "max_tokens", "MAX_TOKENS", "incomplete")


class Guards(Policy):
    bridges = True

    def __init__(self, execution: "Execution") -> None:
        self.execution = execution
        self._model_calls = execution.row.model_calls
        self._lock = threading.Lock()

    def answer(self, approvals: Sequence[Approval]) -> Sequence[Decision] | None:
        """Decide in a person's place, or give None to pause. May raise `Refused`."""
        return None

    def before_model(self, model: str, answering: bool) -> None:
        execution = self.execution
        execution.check()
        with self._lock:
            self._model_calls += 1
            over = self._model_calls > execution.limits.model_calls
        if over:
            limit = f"{execution.limits.model_calls:,} model calls a turn"
            execution.recorder.guard("Model call limit", f"stopped the run at {limit}")
            raise execution.halt(
                Refused("limit", f"The run reached the limit of {limit} (limits.model_calls).")
            )
        with suppress(Exception):  # The next commit reports the failure.
            execution.ledger.commit_results()
        if answering:
            execution.transcript.draft = []
            execution.feed.emit(Restart(model))

    def on_token(self, chunk: AIMessageChunk, shown: bool) -> None:
        execution = self.execution
        if shown and (chunk.content or chunk.additional_kwargs):
            piece = Message.from_fields(
                {"content": chunk.content, "additional_kwargs": chunk.additional_kwargs}
            )
            scrub = execution.packer.scrubber.text
            if piece.reasoning:
                execution.feed.emit(Token(scrub(piece.reasoning), "reasoning"))
            if piece.text:
                execution.transcript.draft.append(piece.text)
                execution.feed.emit(Token(scrub(piece.text)))
        execution.check()

    def after_model(self, reply: AIMessage, chunks: Sequence[AIMessageChunk]) -> None:
        if (frame := current.get()) and not frame.aside:
            self.execution.transcript.draft = []  # The graph decides if the whole reply counts.
        if chunks:
            self._refuse_cut_off(reply, chunks)
        seen = set()
        for at, call in enumerate(reply.tool_calls):
            if call["id"] and call["id"] in seen:
                # Results, edits and decisions all find their call by its id.
                call["id"] = f"{call['id']}_{at}"
                summary = f"renumbered a call to {call['name']} that had another call's id"
                self.execution.recorder.guard("Repeated call id", summary)
            seen.add(call["id"])

    def mend_request(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """A call that one middleware blocks and a reviewer rejects gets two results."""
        answered: set[str] = set()
        extra = set()
        for at, message in enumerate(messages):
            if type(message) is not ToolMessage:
                answered.clear()
            elif message.tool_call_id in answered:
                extra.add(at)
            else:
                answered.add(message.tool_call_id)
        if not extra:
            return messages
        summary = f"left out {count(len(extra), 'result')} for calls that already had one"
        self.execution.recorder.guard("Repeated tool result", summary)
        return [message for at, message in enumerate(messages) if at not in extra]

    def _refuse_cut_off(self, reply: AIMessage, chunks: Sequence[AIMessageChunk]) -> None:
        """LangChain completes streamed arguments that were cut off. They must not run."""
        finish = finish_reason(reply)
        unfinished = finish in _CUT_SHORT or (
            finish is None and reply.response_metadata.get("model_provider") == "openai"
        )
        raw_calls = add_ai_message_chunks(*chunks).tool_call_chunks
        for raw in raw_calls:
            text = raw["args"] or ""
            if _is_json(text) if text else not (unfinished and raw is raw_calls[-1]):
                continue
            same_call = [
                call
                for call in reply.tool_calls
                if (call["id"], call["name"]) == (raw["id"], raw["name"])
            ]
            if same_call:
                reply.tool_calls = [c for c in reply.tool_calls if c is not same_call[-1]]
                reply.invalid_tool_calls.append(
                    invalid_tool_call(name=raw["name"], args=text, id=raw["id"], error="cut off")
                )
                summary = f"refused a call to {raw['name']} whose arguments were cut off"
                self.execution.recorder.guard("Cut-off arguments", summary)

    def before_tool(self, invocation: Invocation) -> Substitute | None:
        execution, name = self.execution, invocation.tool.name
        execution.check()
        if execution.ledger.ended:  # Background work that has outlasted its turn.
            return None
        journal = execution.ledger.journal
        earlier = journal.earlier(invocation)
        if earlier and not self._resumable(invocation, earlier):
            known = "outcome is unknown" if earlier.state == "started" else "result was kept"
            execution.recorder.guard("No repeat", f"did not run {name} again; its {known}")
            return replay(earlier, invocation)
        reply = execution.transcript.last_reply
        journal.start(invocation, reply.fields["id"] if reply else None)
        try:
            execution.ledger.commit()
        except Exception as error:
            journal.cancel(invocation)
            cause = str(error) if isinstance(error, StorageError) else f"Saving failed: {error}."
            raise execution.halt(Refused("storage", f"{cause} {name} was not run.")) from error
        if not invocation.subagent:
            execution.transcript.ran(invocation.call_id, invocation.args)
        args = execution.packer.scrubber.value(invocation.args, pii=False)
        execution.feed.emit(Activity(name, args, invocation.subagent))
        return None

    def after_tool(self, invocation: Invocation, result: Any, error: BaseException | None) -> None:
        self.execution.ledger.journal.end(invocation, result, error)

    def bridge(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self.execution.await_future(loop.submit(coroutine))

    def _resumable(self, invocation: Invocation, earlier: Record) -> bool:
        """A subagent goes on from its own checkpoint, and its own tools have their own records."""
        return earlier.state == "started" and self.execution.saver.has_subgraph(
            invocation.namespace
        )


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True
