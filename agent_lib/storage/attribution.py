"""Whom each span of a run counts for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

from agent_lib.records.spans import Change, Hook, Span, SpanKind, SpanStatus
from agent_lib.records.usage import Usage
from agent_lib.storage.tallies import Key, Sheet, Slot, add, add_time, add_usage

ANSWERS: Key = ("answers", "", "")
UNKNOWN: Key = ("unknown", "", "")
"""For a call made in a hook that was not recorded."""

_KINDS = {"hook": "middleware", "model": "model", "tool": "tool"}


class Counted(Protocol):
    """A span as the recorder holds it."""

    id: int
    parent_id: int | None
    kind: SpanKind
    name: str
    hook: Hook | None
    agent: str | None
    status: SpanStatus
    start: float
    end: float | None
    error: str | None
    changes: list[Change]
    details: dict[str, Any]
    usage: Usage | None


def from_stored(span: Span) -> Counted:
    detail = span.model or span.tool
    details = vars(detail) if detail else {"own": span.own_seconds}
    return SimpleNamespace(**vars(span), details=details, usage=span.model and span.model.usage)


def sheet_for(spans: Sequence[Counted]) -> Sheet:
    """Everything that took part has a line, though it may be empty."""
    sheet: Sheet = defaultdict(dict)
    by_id = {span.id: span for span in spans}
    inherited: set[tuple[int | None, str | None]] = set()
    # A child starts after its parent, so going backwards meets it first.
    for span in reversed(spans):
        if span.kind == "guard":
            continue
        tally = sheet[_KINDS[span.kind], span.name, ""]
        seconds = (span.end or span.start) - span.start
        failed = span.status == "error"
        if failed:
            inherited.add((span.parent_id, span.error))
        if span.usage:
            for each in (tally, sheet[_maker(span, by_id)]):
                add(each, Slot.MODEL_CALLS)
                add(each, Slot.SCRIPTED, bool(span.details.get("scripted")))
                add_usage(each, span.usage)
        # What paused runs again when the run resumes, and counts then.
        if span.status == "paused" or span.details.get("executed") is False:
            continue
        if span.kind == "hook":
            seconds = span.details.get("own") or 0.0
            failed = failed and (span.id, span.error) not in inherited
            if span.changes:
                _count_changes(span, sheet)
        add(tally, Slot.COUNT)
        add(tally, Slot.ERRORS, failed)
        add_time(tally, seconds, succeeded=span.status == "ok")
    return dict(sheet)


def _count_changes(span: Counted, sheet: Sheet) -> None:
    tally = sheet["middleware", span.name, ""]
    add(tally, Slot.CHANGES, any(not change.private for change in span.changes))
    left = [c.before for c in span.changes if c.kind == "model" and (c.attempt or 1) > 1]
    add(tally, Slot.FALLBACKS, bool(left))
    for name in left:
        if (key := ("model", name, "")) in sheet:
            add(sheet[key], Slot.FALLBACKS)


def _maker(attempt: Counted, by_id: Mapping[int, Counted]) -> Key:
    if attempt.details.get("answering"):
        return ANSWERS
    if (parent := by_id.get(attempt.parent_id or 0)) is None:
        return UNKNOWN
    # A subagent's wrap hooks only pass its call on. Whatever is above them started the subagent.
    above: Counted | None = parent
    while above and above.hook == "wrap_model_call" and above.agent == parent.agent:
        above = by_id.get(above.parent_id or 0)
    maker = above or parent
    subagent = attempt.agent if attempt.agent != maker.agent and maker.kind == "tool" else None
    return _KINDS[maker.kind], maker.name, subagent or ""
