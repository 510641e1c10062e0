"""A run's spans as a tree: who called whom, whose time is whose, and where an error began."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from agent_lib.records.spans import Change, Span

Interval = tuple[float, float]

_PHASES = {
    "before_agent": 0,
    "before_model": 1,
    "wrap_model_call": 2,
    "model": 2,
    "after_model": 3,
    "wrap_tool_call": 4,
    "tool": 4,
    "after_agent": 5,
}


class SpanTree:
    """`now` is where spans that are still open end. By default it is the last recorded moment."""

    def __init__(self, spans: Sequence[Span], now: float | None = None) -> None:
        self.spans = spans
        self.by_id = {span.id: span for span in spans}
        self.now = now or max((span.end or span.start for span in spans), default=0.0)
        self._children: dict[int | None, list[Span]] = defaultdict(list)
        for span in spans:
            self._children[span.parent_id if span.parent_id in self.by_id else None].append(span)
        self.roots = self._children[None]

    def children(self, span: Span) -> Sequence[Span]:
        return self._children.get(span.id, ())

    def siblings(self, span: Span) -> Sequence[Span]:
        """The span itself is among them."""
        return self._children.get(span.parent_id, self.roots)

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Innermost first."""
        while span.parent_id in self.by_id:
            span = self.by_id[span.parent_id]
            yield span

    def walk(self, tops: Sequence[Span] | None = None) -> Iterator[tuple[Span, int]]:
        """Each span with its depth, followed by all that it contains."""
        waiting = [(span, 0) for span in reversed(self.roots if tops is None else tops)]
        while waiting:
            span, depth = waiting.pop()
            yield span, depth
            waiting += [(child, depth + 1) for child in reversed(self.children(span))]

    def end(self, span: Span) -> float:
        """A span that a crash left open ends with the last thing recorded inside it."""
        if span.end is not None:
            return span.end
        if span.status == "running":
            return max(self.now, span.start)
        return max(map(self.end, self.children(span)), default=span.start)

    def seconds(self, span: Span) -> float:
        return self.end(span) - span.start

    def uncovered(self, spans: Sequence[Span], start: float, end: float) -> list[Interval]:
        """The parts of an interval in which none of these spans was open."""
        parts = []
        for span in spans:
            if start < min(span.start, end):
                parts.append((start, min(span.start, end)))
            start = max(start, self.end(span))
        return [*parts, (start, end)] if start < end else parts

    def own_seconds(self, span: Span) -> float:
        """Time in a span's own code: not in its children, LangChain's handler or the recorder."""
        gaps = self._seconds_outside(span, self.children(span))
        if span.own_seconds is None:
            return gaps
        handled = {each.id for each in self.handled(span)}
        calls = [child for child in self.children(span) if child.id not in handled]
        calling = self.seconds(span) - self._seconds_outside(span, calls)
        return min(gaps, max(span.own_seconds - calling, 0.0))

    def own_intervals(self, span: Span) -> list[Interval]:
        """Where to draw a span's own time: shared out among the gaps between its children."""
        gaps = self.uncovered(self.children(span), span.start, self.end(span))
        share = self.own_seconds(span) / (sum(end - start for start, end in gaps) or 1)
        return [(start, start + (end - start) * share) for start, end in gaps]

    def _seconds_outside(self, span: Span, inner: Sequence[Span]) -> float:
        return sum(end - start for start, end in self.uncovered(inner, span.start, self.end(span)))

    def error_source(self, span: Span) -> Span:
        """The innermost span with this span's error. The layers around it only passed it on."""
        while span.error and (inner := [c for c in self.children(span) if c.error == span.error]):
            span = inner[-1]
        return span

    def raised(self, span: Span) -> bool:
        return span.status == "error" and self.error_source(span) is span

    def paused_here(self, span: Span) -> bool:
        return span.status == "paused" and all(c.status != "paused" for c in self.children(span))

    def idle(self, span: Span) -> bool:
        """A hook that changed nothing, made no call of its own, and neither failed nor paused."""
        if span.kind != "hook" or public_changes(span) or self.raised(span):
            return False
        inner = self.children(span)
        if span.status in ("running", "stopped", "paused"):
            return any(child.status == span.status for child in inner)
        calls = [child for child in inner if child.kind != "guard"]
        return len(calls) == len(self.handled(span))

    def handled(self, span: Span) -> Sequence[Span]:
        """What a wrap hook's handler ran, one span for each call of it."""
        if span.hook not in ("wrap_model_call", "wrap_tool_call") or any(
            change.kind == "skipped" for change in span.changes
        ):
            return ()
        children = self.children(span)
        kind = "model" if span.hook == "wrap_model_call" else "tool"
        inner = (
            [child for child in children if child.hook == span.hook and child.agent == span.agent]
            or [child for child in children if child.model and child.model.answering]
            or [child for child in children if child.kind == kind]
        )
        return inner[-max((change.attempt or 1 for change in span.changes), default=1) :]

    def caller(self, span: Span) -> Span | None:
        """The hook or tool that made this call for its own ends. None for the agent's own loop."""
        for parent in self.ancestors(span):
            if not any(each is span for each in self.handled(parent)):
                return parent
            span = parent
        return None

    @cached_property
    def rounds(self) -> dict[int, int]:
        """The model round of each span, from 1. It is 0 in `before_agent` and `after_agent`."""
        rounds = {}
        number = phase = 0
        for root in self.roots:
            aside = root.model is not None and not root.model.answering
            now = phase if aside else _PHASES.get(root.hook or root.kind, phase)
            if now in (1, 2) and phase != 1 and not aside and root.kind != "guard":
                number += 1
            phase = now
            for span, _ in self.walk([root]):
                rounds[span.id] = number if 0 < phase < 5 else 0
        return rounds


def public_changes(span: Span) -> list[Change]:
    """A span's changes without its middleware's own bookkeeping."""
    return [change for change in span.changes if not change.private]
