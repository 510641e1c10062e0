"""One run as the page reads it, and the span that is selected in it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from agent_lib.records.approvals import Approval
from agent_lib.records.errors import NotFound
from agent_lib.records.findings import Finding
from agent_lib.records.runs import Run
from agent_lib.records.spans import Span
from agent_lib.tracing.account import Step, account_of
from agent_lib.tracing.clock import Clock, waits_of
from agent_lib.tracing.tree import SpanTree
from agent_lib.ui import shell
from agent_lib.ui.timeline import address

_KEPT = "timeline-reading"


@dataclass(frozen=True)
class Reading:
    revision: object
    run: Run
    tree: SpanTree
    clock: Clock
    asked: Sequence[Approval]
    account: list[Step]
    idle: frozenset[int]
    """The hooks that did nothing."""
    findings: Sequence[Finding]

    @property
    def selected(self) -> Span | None:
        given = st.query_params.get("span", "")
        return self.tree.by_id.get(int(given)) if given.isdecimal() and len(given) < 10 else None

    def select(self, span_id: int | None) -> None:
        """A widget's callback. The selection lives in the URL, so that it can be shared."""
        address.change({"run": self.run.run_id, "span": span_id})


def read(run_id: str) -> Reading:
    """A click costs no second reading of a run that has not changed."""
    traces = shell.hookline().traces
    revision = traces.revision(run_id)
    kept: Reading | None = st.session_state.get(_KEPT)
    if kept and kept.revision == revision and kept.run.status != "running":
        return kept
    trace = traces.get(run_id)
    running = trace.run.status == "running"
    tree = SpanTree(trace.spans, time.time() if running else None)
    origin = trace.spans[0].start if trace.spans else trace.run.started_at
    asked = shell.hookline().approvals.of_run(run_id)
    clock = Clock(origin, waits_of(tree, [each.verdict.at for each in asked if each.verdict]))
    idle = frozenset(span.id for span in trace.spans if tree.idle(span))
    account = account_of(trace.run, tree, asked)
    findings = [] if running else shell.hookline().checks.of_run(run_id)
    reading = Reading(revision, trace.run, tree, clock, asked, account, idle, findings)
    st.session_state[_KEPT] = reading
    return reading


def follow(reading: Reading) -> None:
    """Redraw the page when the run has moved on, and each second while it runs."""
    running = reading.run.status == "running"
    drawn = time.monotonic()

    @st.fragment(run_every=1 if running else 3)
    def watch() -> None:
        with suppress(NotFound):
            same = shell.hookline().traces.revision(reading.run.run_id) == reading.revision
            if same and not (running and time.monotonic() - drawn > 0.9):
                return
        st.rerun()

    if reading.run.status != "completed":
        watch()
