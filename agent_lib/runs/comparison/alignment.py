"""Lining up what two runs did, hook by hook."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, zip_longest

from agent_lib.records.spans import Span


@dataclass(frozen=True)
class Step:
    span_id: int
    depth: int
    title: str
    effect: str
    """What it did, without ids or times, which always differ."""
    passed: str
    """The part of `effect` that came before the steps inside it."""


@dataclass(frozen=True)
class Pair:
    left: Step | None
    right: Step | None

    @property
    def same(self) -> bool:
        left, right = self.left, self.right
        return bool(left and right and (left.title, left.effect) == (right.title, right.effect))


def align(left: Sequence[Span], right: Sequence[Span]) -> list[Pair]:
    ours, theirs = _steps(left), _steps(right)
    titles = [[step.title for step in steps] for steps in (ours, theirs)]
    matcher = SequenceMatcher(None, titles[0], titles[1], autojunk=False)
    return [
        Pair(*steps)
        for _, a, b, c, d in matcher.get_opcodes()
        for steps in zip_longest(ours[a:b], theirs[c:d])
    ]


def first_parting(pairs: Sequence[Pair]) -> int | None:
    """A wrap hook starts before what it reacts to, so the cause inside it is the place."""
    differing = [at for at, pair in enumerate(pairs) if not pair.same]
    for at in differing:
        left, right = pairs[at].left, pairs[at].right
        if not (left and right and left.title == right.title and left.passed == right.passed):
            return at
    return differing[0] if differing else None


def _steps(spans: Sequence[Span]) -> list[Step]:
    """Depth first, with parallel tool calls in a fixed order."""
    children: dict[int | None, list[Span]] = {}
    for span in spans:
        children.setdefault(span.parent_id, []).append(span)
    steps: list[Step] = []

    def first_tool(span: Span) -> str:
        if span.tool:
            return _title(span) + _arguments(span)
        return next(filter(None, map(first_tool, children.get(span.id, ()))), "")

    def visit(parent: int | None, depth: int) -> None:
        for calls, group in groupby(children.get(parent, ()), _is_tool_call):
            for span in sorted(group, key=first_tool) if calls else group:
                steps.append(_step(span, depth))
                visit(span.id, depth + 1)

    visit(None, 0)
    return steps


def _is_tool_call(span: Span) -> bool:
    return span.kind == "tool" or span.hook == "wrap_tool_call"


def _title(span: Span) -> str:
    return f"{span.name}.{span.hook}" if span.hook else f"{span.kind} {span.name}"


def _arguments(span: Span) -> str:
    return json.dumps(span.tool and span.tool.args, sort_keys=True, ensure_ascii=False, default=str)


def _step(span: Span, depth: int) -> Step:
    parts = [change.summary for change in span.changes]
    if span.tool:
        parts += [_arguments(span), span.tool.result.text if span.tool.result else ""]
    if span.model and (reply := span.model.response):
        parts += [reply.text, *(f"calls {call.name}" for call in reply.tool_calls)]
    if span.status != "ok":
        parts.append(span.error.partition(":")[0] if span.error else span.status)
    effect = "; ".join(filter(None, parts))
    wraps = bool(span.hook and span.hook.startswith("wrap"))
    passed = [c.summary for c in span.changes if c.direction == "in" and c.attempt in (1, None)]
    return Step(span.id, depth, _title(span), effect, "; ".join(passed) if wraps else effect)
