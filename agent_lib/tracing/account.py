"""What happened in a run, in order and in plain words."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal

from agent_lib.records.approvals import Approval
from agent_lib.records.comparisons import INJECTED
from agent_lib.records.messages import Message
from agent_lib.records.runs import Run
from agent_lib.records.spans import Change, Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.gists import as_text, gist, message_text, quoted
from agent_lib.tracing.tree import SpanTree, public_changes

StepKind = Literal["change", "call", "error", "injected", "pause", "unfinished", "idle"]

_SHORT = 24
_DECIDED = {
    "approve": "approved",
    "edit": "edited",
    "reject": "rejected",
    "respond": "answered",
    "close": "closed",
}


@dataclass(frozen=True)
class Step:
    span: Span
    kind: StepKind
    text: str
    """Follows the actor: "rewrote 1 message"."""
    detail: str = ""
    within: str | None = None
    """The hook or tool on whose behalf this happened."""
    repeats: tuple[int, ...] = ()
    """Later spans that did the same."""
    change: Change | None = None

    @property
    def actor(self) -> str:
        return "Hookline" if self.span.kind == "guard" else self.span.name

    @property
    def span_ids(self) -> tuple[int, ...]:
        return self.span.id, *self.repeats


def account_of(
    run: Run, tree: SpanTree, asked: Sequence[Approval] = (), *, idle: bool = False
) -> list[Step]:
    """What a hook did again and again is told once. `idle` adds the hooks that did nothing.

    A long run also loses the model and tool calls that went well, except the last.
    """
    steps = [
        replace(step, detail=_decisions(asked_at(step.span, asked)))
        if step.kind == "pause"
        else step
        for step in _all_steps(run, tree)
        if idle or step.kind != "idle"
    ]
    told = _fold(steps, lambda step: step.span.id if step.kind == "call" else step.detail)
    if sum(step.kind != "idle" for step in told) <= _SHORT:
        return told
    calls = [step for step in told if step.kind == "call"]
    notable = [step for step in steps if step.kind != "call" or step is calls[-1]]
    return _fold(notable, lambda step: step.kind == "pause" and step.detail)


def sources_of(run: Run, tree: SpanTree, words: str) -> list[Step]:
    """The steps that wrote these words or took them out, in order. The first is their source."""

    def count(value: Any) -> int:
        parts = value if isinstance(value, list) else [value]
        texts = (message_text(p) if isinstance(p, Message) else as_text(p) for p in parts if p)
        return sum(_folded(text).count(wanted) for text in texts)

    def touches(step: Step) -> bool:
        span = step.span
        if step.change:
            return count(step.change.before) != count(step.change.after)
        said = [span.error, span.model and span.model.response, span.tool and span.tool.result]
        return step.kind != "idle" and count(said) > 0

    wanted = _folded(words)
    return _fold(filter(touches, _all_steps(run, tree)), lambda step: step.detail) if wanted else []


def shapers_of(tree: SpanTree, call: Span) -> list[Step]:
    """The changes that went into one model attempt or tool call in its own round."""
    found: list[Step] = []
    inner = call
    for outer in tree.ancestors(call):
        numbers = [n for n, each in enumerate(tree.handled(outer), 1) if each is inner]
        if not numbers:
            break
        found[:0] = (_told(outer, c) for c in public_changes(outer) if c.attempt in numbers)
        inner = outer
    if call.model:
        siblings = tree.siblings(inner)
        earlier = (each for each in reversed(siblings) if each.id < inner.id)
        for hook in takewhile(lambda each: each.hook in ("before_agent", "before_model"), earlier):
            found[:0] = (_told(hook, change) for change in public_changes(hook))
    return found


def asked_at(pause: Span, asked: Sequence[Approval]) -> list[Approval]:
    """Of a run's approvals, oldest first, those that it raised when this span paused it."""
    later = [approval for approval in asked if approval.created_at >= pause.start]
    if later and (verdict := later[0].verdict):
        return [approval for approval in later if approval.created_at <= verdict.at]
    return later


def injected(run: Run, span: Span) -> bool:
    """Whether a comparison caused this fault on purpose."""
    if span.kind == "guard":
        return span.name == INJECTED
    return run.origin == "comparison" and "injected" in (span.error or "").lower()


def _decisions(asked: Sequence[Approval]) -> str:
    def state(approval: Approval) -> str:
        return _DECIDED[approval.verdict.decision] if approval.verdict else "waiting"

    return excerpt(", ".join(f"{each.tool or each.kind}: {state(each)}" for each in asked), 90)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _fold(steps: Iterable[Step], apart: Callable[[Step], Hashable]) -> list[Step]:
    groups: dict[Hashable, list[Step]] = {}
    for step in steps:
        key = step.actor, step.span.hook, step.text, step.within, apart(step)
        groups.setdefault(key, []).append(step)
    return [
        replace(first, repeats=tuple(step.span.id for step in rest)) if rest else first
        for first, *rest in groups.values()
    ]


def _all_steps(run: Run, tree: SpanTree) -> Iterator[Step]:
    for root in tree.roots:
        yield from _steps(run, tree, root)


def _told(span: Span, change: Change) -> Step:
    return Step(span, "change", change.summary, gist(change), change=change)


def _steps(run: Run, tree: SpanTree, span: Span) -> Iterator[Step]:
    def step(kind: StepKind, text: str, detail: str = "", change: Change | None = None) -> Step:
        caller = tree.caller(span) if span.kind != "guard" else None
        if kind in ("error", "change") and injected(run, span):
            kind = "injected"
        return Step(span, kind, text, detail, caller.name if caller else None, change=change)

    def told(changes: Iterable[Change]) -> Iterator[Step]:
        return (step("change", change.summary, gist(change), change) for change in changes)

    if tree.idle(span):
        yield step("idle", f"changed nothing in {span.hook}")
    # What a wrap hook passed in comes before the call that received it, and the rest after.
    changes = public_changes(span)
    attempts = {inner.id: n for n, inner in enumerate(tree.handled(span), 1)} if changes else {}
    for child in tree.children(span):
        if attempt := attempts.get(child.id):
            yield from told(change for change in changes if change.attempt == attempt)
        yield from _steps(run, tree, child)
    yield from told(change for change in changes if change.attempt not in attempts.values())

    if tree.raised(span):
        code = span.model and span.model.status_code
        text = f"failed with a {code}" if code else "failed"
        if injected(run, span):
            text = f"was made to fail{f' with a {code}' if code else ''} (injected fault)"
        yield step("error", text, excerpt(span.error or "", 90))
    elif tree.paused_here(span):
        yield step("pause", "paused the run for a person")
    elif span.status in ("running", "stopped"):
        if all(child.status != span.status for child in tree.children(span)):
            yield step("unfinished", "is running" if span.status == "running" else "was stopped")
    elif span.status == "ok" and span.model:
        reply = span.model.response
        if reply and reply.tool_calls:
            names = ", ".join(dict.fromkeys(call.name for call in reply.tool_calls))
            arguments = ", ".join(as_text(call.args) for call in reply.tool_calls)
            yield step("call", f"asked for {names}", excerpt(arguments, 70))
        else:
            yield step("call", "answered", quoted(reply.text) if reply else "")
    elif span.status == "ok" and span.tool:
        result = quoted(message_text(span.tool.result)) if span.tool.result else ""
        yield step("call", "returned" if span.tool.executed else "was not run", result)
