"""What happened in a run, in order and in plain words."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from agent_lib.records.runs import Run
from agent_lib.records.spans import Change, Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.gists import as_text, gist, message_text, quoted
from agent_lib.tracing.tree import SpanTree, public_changes

StepKind = Literal["change", "call", "error", "injected", "pause", "unfinished"]

_SHORT = 24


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

    @property
    def actor(self) -> str:
        return "Hookline" if self.span.kind == "guard" else self.span.name

    @property
    def span_ids(self) -> tuple[int, ...]:
        return self.span.id, *self.repeats


def account_of(run: Run, tree: SpanTree) -> list[Step]:
    """Hooks that did nothing are left out, and what one did again and again is told once.

    A long run also loses the model and tool calls that went well, except the last.
    """
    steps = [step for root in tree.roots for step in _steps(run, tree, root)]
    told = _fold(steps, lambda step: step.span.id if step.kind == "call" else step.detail)
    if len(told) <= _SHORT:
        return told
    calls = [step for step in told if step.kind == "call"]
    notable = [step for step in steps if step.kind != "call" or step is calls[-1]]
    return _fold(notable, lambda step: None)


def injected(run: Run, span: Span) -> bool:
    """Whether a comparison made this span fail on purpose."""
    if run.origin != "comparison":
        return False
    words = [span.name, *(c.summary for c in span.changes)] if span.kind == "guard" else []
    return any("injected" in text.lower() for text in (span.error or "", *words))


def _fold(steps: Iterable[Step], apart: Callable[[Step], Hashable]) -> list[Step]:
    groups: dict[Hashable, list[Step]] = {}
    for step in steps:
        key = step.actor, step.span.hook, step.text, step.within, apart(step)
        groups.setdefault(key, []).append(step)
    return [
        replace(first, repeats=tuple(step.span.id for step in rest)) if rest else first
        for first, *rest in groups.values()
    ]


def _steps(run: Run, tree: SpanTree, span: Span) -> Iterator[Step]:
    def step(kind: StepKind, text: str, detail: str = "") -> Step:
        caller = tree.caller(span) if span.kind != "guard" else None
        if kind in ("error", "change") and injected(run, span):
            kind = "injected"
        return Step(span, kind, text, detail, caller.name if caller else None)

    def told(changes: Iterable[Change]) -> Iterator[Step]:
        return (step("change", change.summary, gist(change)) for change in changes)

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
