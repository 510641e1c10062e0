"""Writing down one stretch of a run. Each commit is one transaction, so all of it agrees."""

import threading
from dataclasses import astuple, dataclass
from itertools import count
from typing import Any

from agent_lib.records.approvals import Outcome
from agent_lib.records.errors import Disconnected
from agent_lib.records.runs import Failure, RunStatus
from agent_lib.records.usage import Usage
from agent_lib.runs.closing import end_run, settle_approvals
from agent_lib.runs.journal import Journal
from agent_lib.runs.transcript import Transcript
from agent_lib.storage import approvals, journal, runs, traces, usage
from agent_lib.storage.approvals import Ask
from agent_lib.storage.checkpointer import RunSaver
from agent_lib.storage.database import Connection, Database
from agent_lib.storage.packing import Packer
from agent_lib.storage.runs import RunRow
from agent_lib.tracing.badges import badges_of
from agent_lib.tracing.policy import Halt
from agent_lib.tracing.recorder import LiveSpan, Recorder
from agent_lib.tracing.serializing import pack_span


@dataclass(frozen=True)
class Ending:
    """How a stretch of a run ended."""

    status: RunStatus
    error: str | None = None
    failure: Failure | None = None
    asks: tuple[Ask, ...] = ()
    structured_response: Any = None
    raw_input: Any = None
    """The user's message, if the run paused before its PII middleware saw it."""
    keep_state: bool = True
    at: float | None = None
    """When, if that was before it is stored."""


class Disowned(Halt):
    """The run was ended, deleted or taken over, so this process may write no more of it."""


class Ledger:
    def __init__(
        self,
        db: Database,
        row: RunRow,
        packer: Packer,
        recorder: Recorder,
        transcript: Transcript,
        saver: RunSaver | None = None,
    ) -> None:
        self.journal = Journal(packer)
        self.next_part = 0
        self.loading = False
        """While true, the transcript and state in memory are not whole, so neither is stored."""
        self._db = db
        self._row = row
        self._packer = packer
        self._recorder = recorder
        self._transcript = transcript
        self._saver = saver
        self._began = recorder.began
        self._lock = threading.Lock()
        self._clock = count()
        self._covered = 0
        """When the last commit that succeeded began, by `_clock`."""
        self.ended = False
        self._draft: str | None = None
        self._scrubbed: set[str] = set()
        # These are cleared only once they are stored, so that a failed commit can be tried again.
        self._spans: dict[int, LiveSpan] = {}
        self._records: dict[str, dict[str, Any]] = {}
        self._outcomes: dict[str, tuple[Outcome, Any]] = {}

    def commit(self, ending: Ending | None = None) -> None:
        asked = next(self._clock)
        with self._lock:
            # Parallel tools queue here, and one commit stores what all of them brought.
            if asked < self._covered and not (ending or self.ended):
                return
            began, state = next(self._clock), ending is None or ending.keep_state
            try:
                self._write(ending, state)
            except Disconnected:
                self._write(ending, state)  # Writing the same again is harmless.
            self._covered = began

    def give_up(self, error: str) -> None:
        """End the run on what is already stored, when no more of it can be."""
        with self._lock, self._db.write() as connection:
            if runs.change_owned(connection, self._row.id, self._row.owner, draft=None):
                end_run(
                    connection, self._row.id, "failed", self._packer.scrubber.error(error), "agent"
                )
            self.ended = True
        self._db.erase()

    def commit_results(self) -> None:
        """LangGraph hands in a tool's result from the background, and does not wait for that."""
        if self.journal.unreported:
            with self._lock:
                if self.journal.changed and not self.ended:
                    self._write(None, state=True)

    def show_progress(self) -> None:
        """Let other processes see how far the run is, if it has moved."""
        with self._lock:
            self._spans.update((span.id, span) for span in self._recorder.unsaved())
            # A worker's tokens travel in the run's `live` column instead.
            drafted = not self._row.job_id and self._draft != self._current_draft()
            if not self.ended and (self._spans or drafted):
                self._write(None, state=False)

    def _write(self, ending: Ending | None, state: bool) -> None:
        if self.ended:
            raise Disowned
        run_id, packer = self._row.id, self._packer
        body, loading = None, self.loading
        if state and not loading:
            records, outcomes = self.journal.take_changes()
            self._records |= records
            self._outcomes |= outcomes
            if self._saver:
                if ending:
                    self._saver.forget_packed()
                body = self._saver.pack(finished=bool(ending and ending.status == "completed"))
                self._report_scrubbed(self._saver.scrubbed_keys)
        self._spans.update((span.id, span) for span in self._recorder.unsaved())
        packed = (pack_span(span, packer) for span in self._spans.values())
        spans = [span for span in packed if span]
        columns = self._columns(ending)
        if not loading:
            columns["transcript"] = runs.pack_transcript(self._transcript.entries())
        erase = False
        with self._db.write() as connection:
            if not runs.change_owned(connection, run_id, self._row.owner, **columns):
                raise Disowned
            packer.objects.flush(connection)
            if spans:
                traces.append(connection, run_id, self.next_part, spans)
            if body and self._saver:
                self._saver.save(connection, body)
            journal.save(connection, run_id, self._records)
            for approval_id, (outcome, args) in self._outcomes.items():
                approvals.set_outcome(connection, approval_id, outcome, executed_args=args)
            if ending:
                erase = self._end(connection, ending)
        packer.objects.committed()
        self.next_part += bool(spans)
        self._spans, self._records, self._outcomes = {}, {}, {}
        self._draft, self.ended = columns["draft"], ending is not None
        if erase:
            self._db.erase()

    def _report_scrubbed(self, keys: set[str]) -> None:
        for key in sorted(keys - self._scrubbed):
            summary = f"stored state key {key} without a value that PII middleware removes"
            self._recorder.guard("Redacted state", f"{summary}; later steps get its placeholder")
        self._scrubbed |= keys

    def _end(self, connection: Connection, ending: Ending) -> bool:
        run_id = self._row.id
        usage.add_spans(connection, run_id, self._recorder.spans)
        if ending.status != "paused":
            error = ending.error and self._packer.scrubber.error(ending.error)
            return end_run(connection, run_id, ending.status, error, ending.failure, ending.at)
        settle_approvals(connection, run_id, ended=False)
        approvals.add(connection, ending.asks)
        runs.change(connection, run_id, status="paused", owner=None, draft=None, live=None)
        erase = runs.drop_raw_input(connection, run_id)
        if ending.raw_input is not None:
            content = self._packer.scrubber.value(ending.raw_input, pii=False)
            runs.keep_raw_input(connection, run_id, content)
        return erase

    def _current_draft(self) -> str | None:
        return self._packer.scrubber.text("".join(self._transcript.draft)) or None

    def _columns(self, ending: Ending | None) -> dict[str, Any]:
        row, spans, scrubber = self._row, list(self._recorder.spans), self._packer.scrubber
        attempts = [span for span in spans if span.usage]
        answers = [span for span in attempts if span.details.get("answering")]
        total = Usage.total([runs.usage_of(row), *(span.usage for span in attempts if span.usage)])
        columns = {
            **vars(total),
            "seconds": row.seconds + ((ending and ending.at) or self._recorder.now()) - self._began,
            "span_count": row.span_count + len(spans),
            "model_calls": row.model_calls + len(attempts),
            "draft": self._current_draft(),
        }
        if answers:
            answered = [span for span in answers if span.status == "ok"]
            last = (answered or answers)[-1]
            columns |= {"model": last.name, "scripted": last.details["scripted"]}
            if row.first_token is None and answered and "first_token" in answered[0].details:
                waited = answered[0].start + answered[0].details["first_token"] - self._began
                columns["first_token"] = row.seconds + waited
        if ending:
            earlier = row.badges or []
            texts = {text for _, _, text in earlier}
            badges = [astuple(badge) for badge in badges_of(spans) if badge.text not in texts]
            columns["badges"] = scrubber.value([*earlier, *badges]) or None
            columns["structured_response"] = scrubber.value(ending.structured_response)
        return columns
