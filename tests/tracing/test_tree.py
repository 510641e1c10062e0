import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_lib.records.spans import Change, Span
from agent_lib.tracing.clock import Clock, Wait
from agent_lib.tracing.tree import SpanTree

moments = st.integers(0, 40)


def span(number, parent, start, end, kind="tool", hook=None, status="ok", **fields):
    return Span(number, parent, kind, "name", hook, status, start, end, **fields)


@given(st.lists(st.tuples(moments, moments).map(sorted), max_size=6).map(sorted))
def test_own_time_is_what_no_child_covers_even_when_children_overlap(intervals):
    parent = span(1, None, 5, 35)
    tree = SpanTree([parent, *(span(n, 1, *each) for n, each in enumerate(intervals, 2))])
    free = [t for t in range(5, 35) if not any(start <= t < end for start, end in intervals)]
    assert tree.own_seconds(parent) == len(free)
    drawn = [t for start, end in tree.own_intervals(parent) for t in range(int(start), int(end))]
    assert drawn == free


def test_a_wrap_hook_is_charged_neither_for_its_handler_nor_for_its_own_model_call():
    hook = span(1, None, 0, 10, "hook", "wrap_tool_call", own_seconds=3)
    tree = SpanTree([hook, span(2, 1, 0.5, 2.5, "model"), span(3, 1, 5, 6)])
    assert tree.own_seconds(hook) == 1
    assert sum(end - start for start, end in tree.own_intervals(hook)) == pytest.approx(1)


def test_an_open_span_ends_now_and_a_crashed_one_with_its_last_child():
    crashed, live = (
        span(1, None, 0, None, status="stopped"),
        span(3, None, 50, None, status="running"),
    )
    tree = SpanTree([crashed, span(2, 1, 1, 2), live], now=60)
    assert (tree.seconds(crashed), tree.seconds(live)) == (2, 10)


def test_bookkeeping_alone_leaves_a_hook_idle():
    def hook(private):
        change = Change("state", "state", "set state key calls", key="calls", private=private)
        return span(1, None, 0, 1, "hook", "after_model", changes=(change,))

    assert [SpanTree([each]).idle(each) for each in (hook(True), hook(False))] == [True, False]


@given(st.sets(moments, max_size=8).map(sorted), moments)
def test_the_clock_stands_still_during_waits(edges, moment):
    waits = [Wait(start, end, True) for start, end in zip(edges[::2], edges[1::2], strict=False)]
    worked = sum(not any(w.start <= t < w.end for w in waits) for t in range(moment))
    assert Clock(0, waits)(moment) == worked
