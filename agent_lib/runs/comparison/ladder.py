"""Reading a contender's trace: its attempts, its tool calls and what it adds to the score."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agent_lib.records.comparisons import (
    CLIENT_RETRY,
    INJECTED,
    TOOL_GUARDS,
    Attempt,
    Measures,
    ToolResult,
    ToolSource,
    TrialOutcome,
)
from agent_lib.records.runs import Trace
from agent_lib.records.spans import Span
from agent_lib.records.usage import Usage
from agent_lib.records.wording import excerpt

_SOURCES = {name: source for source, name in TOOL_GUARDS.items()}
_CAUSES = {
    "ContextOverflow": "overflow",
    "Timeout": "timeout",
    "Connection": "connection lost",
    "IncompleteStream": "ended early",
}


def ladder_of(spans: Sequence[Span]) -> list[Attempt]:
    """Every request to a model, in order. The tool emulator's are not the contender's."""
    by_id = {span.id: span for span in spans}
    guards: dict[int | None, list[Span]] = defaultdict(list)
    for span in spans:
        if span.kind == "guard":
            guards[span.parent_id].append(span)
    ladder: list[Attempt] = []
    failed: dict[int, tuple[int, Span]] = {}
    for span in spans:
        parent = by_id.get(span.parent_id or 0)
        if span.model is None or (parent and parent.tool and not parent.tool.executed):
            continue
        call = _call_of(span, by_id)
        if call in failed:
            at, earlier = failed.pop(call)
            ladder[at] = replace(ladder[at], waited=max(span.start - (earlier.end or 0), 0))
        ladder += _requests(span, call, guards[span.id])
        if span.status == "error":
            failed[call] = len(ladder) - 1, span
    return ladder


def tools_of(spans: Sequence[Span]) -> list[ToolResult]:
    sources: dict[int | None, ToolSource] = {
        span.parent_id: _SOURCES[span.name]
        for span in spans
        if span.kind == "guard" and span.name in _SOURCES
    }
    return [
        ToolResult(
            span.name,
            span.tool.args,
            span.tool.result.text if span.tool.result else span.error or "",
            sources.get(span.id, "ran" if span.tool.executed else "not executed"),
            span.id,
        )
        for span in spans
        if span.tool
    ]


def measure(trace: Trace, ladder: Sequence[Attempt]) -> Measures:
    run, spans = trace.run, trace.spans
    answers = [attempt for attempt in ladder if attempt.answering]
    failures = [attempt for attempt in ladder if attempt.status == "error"]
    outcome = _outcome(trace, answers)
    usages = {span.id: span.model.usage for span in spans if span.model}
    # A request that never left has no tokens, which is not the same as tokens that are unknown.
    billed = [attempt for attempt in ladder if attempt.sent and not attempt.by_client]
    lost = Usage.total(usages[attempt.span_id] for attempt in billed if attempt.status == "error")
    troubled = next((a.call for a in ladder if a.status in ("error", "cut off")), None)
    return Measures(
        outcome=outcome,
        model=answers[-1].model if answers and outcome in ("answered", "cut off") else None,
        path=path_of([a for a in ladder if a.call == troubled]) or None,
        fell_back=_fell_back(ladder),
        overridden_by=_router(spans),
        attempts=len(ladder),
        failures=len(failures),
        injected=sum(bool(attempt.injected) for attempt in ladder),
        withheld=sum(tool.source == "not executed" for tool in tools_of(spans)),
        first_token=run.first_token,
        seconds=run.seconds,
        lost_seconds=sum(attempt.seconds + (attempt.waited or 0) for attempt in failures),
        lost_cost=None if lost.unreported or lost.unpriced else lost.cost or 0.0,
        usage=Usage.total(usages[attempt.span_id] for attempt in billed),
    )


def verdict_of(attempt: Attempt) -> str:
    """What came of an attempt, in a few words."""
    faults = [kind for kind in attempt.injected if kind != "latency"]
    injected = " (injected)" * bool(faults)
    if attempt.status == "error":
        return f"✕ {attempt.cause}{injected}"
    if attempt.status == "ok":
        return "✓" + " (injected latency)" * ("latency" in attempt.injected)
    return attempt.status + injected


def path_of(attempts: Sequence[Attempt]) -> str:
    steps = groupby(f"{attempt.model} {verdict_of(attempt)}" for attempt in attempts)
    counted = ((step, len(list(same))) for step, same in steps)
    return " → ".join(step + f" ×{times}" * (times > 1) for step, times in counted)


def _call_of(span: Span, by_id: dict[int, Span]) -> int:
    """The outermost of the wrap hooks around an attempt, inside which retries happen."""
    top = span
    while (parent := by_id.get(top.parent_id or 0)) and parent.hook == "wrap_model_call":
        top = parent
    if span.model and not span.model.answering and top is span:
        return span.parent_id or span.id
    return top.id


def _requests(span: Span, call: int, guards: Sequence[Span]) -> Iterator[Attempt]:
    assert span.model is not None
    fresh = Attempt(span.name, span.id, call, "error", 0, answering=span.model.answering)
    attempt, spent = fresh, 0.0
    for guard in guards:
        details = guard.changes[0].after
        if guard.name == INJECTED:
            injected = (*attempt.injected, details["kind"])
            attempt = replace(attempt, injected=injected, sent=attempt.sent and details["sent"])
        elif guard.name == CLIENT_RETRY:
            yield replace(attempt, by_client=True, **details)
            attempt, spent = fresh, spent + details["seconds"] + details["waited"]
    attempt = replace(attempt, seconds=max(span.seconds - spent, 0))
    if span.status == "error":
        kind = (span.error or "").partition(":")[0]
        named = next((cause for word, cause in _CAUSES.items() if word in kind), None)
        cause = named or str(span.model.status_code or kind)
        yield replace(attempt, cause=cause, error=excerpt(span.error or "", 500))
    elif span.status == "ok":
        yield replace(attempt, status="cut off" if "early-end" in attempt.injected else "ok")
    else:
        yield replace(attempt, status="running" if span.status == "running" else "stopped")


def _outcome(trace: Trace, answers: Sequence[Attempt]) -> TrialOutcome:
    if trace.run.status != "completed":
        return "stopped" if trace.run.status == "stopped" else "failed"
    if answers and answers[-1].status == "error":
        return "error as answer"
    return "cut off" if answers and answers[-1].status == "cut off" else "answered"


def _fell_back(ladder: Sequence[Attempt]) -> bool:
    """Whether another model was tried after a failure."""
    failed: dict[int, str] = {}
    for attempt in ladder:
        if failed.get(attempt.call, attempt.model) != attempt.model:
            return True
        if attempt.status == "error":
            failed[attempt.call] = attempt.model
    return False


def _router(spans: Sequence[Span]) -> str | None:
    """The first of the agent's own middleware to change the model when nothing had failed."""
    in_tool: set[int | None] = set()
    for span in spans:
        if span.kind == "tool" or span.parent_id in in_tool:
            in_tool.add(span.id)
        elif any(
            c.kind == "model" and c.attempt == 1 and c.before != c.after for c in span.changes
        ):
            return span.name
    return None
