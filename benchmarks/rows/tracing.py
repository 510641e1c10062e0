"""The CPU that tracing adds to a turn of W."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from benchmarks import peers
from benchmarks.agents import FIRINGS
from benchmarks.remote import Remote
from benchmarks.results import Result, against, duration, require
from benchmarks.sink import Sink

PEERS = ("OpenInference", "Langfuse", "LangSmith")
IN_THREAD = "Hookline in a thread"
_WHOLE_TURN = {"hook": FIRINGS, "model": 2, "tool": 1}
_FEWEST_SPANS = 30


def measure(quick: bool) -> Iterator[Result]:
    # A batch is long enough to hold the work that a tracer does only now and then.
    rounds, batch = (3, 5) if quick else (9, 32)
    pythons = {"Hookline": sys.executable} | {name: peers.program(name) for name in PEERS}
    with Sink() as sink, ExitStack() as stack:
        pairs = {
            name: [
                stack.enter_context(Remote("tracer", tracer, sink.url, python=python))
                for tracer in ("bare", name)
            ]
            for name, python in pythons.items()
        }
        for earlier in (0, 100):
            contenders = pairs | ({IN_THREAD: pairs["Hookline"]} if earlier else {})
            bare, added, spans = defaultdict(list), defaultdict(list), {}
            for number, turns in enumerate([3, *[batch] * rounds]):
                for name, (plain, traced) in contenders.items():
                    work = ("turns", turns, earlier, "thread" if name == IN_THREAD else None)
                    without, with_it = plain.call(*work), traced.call(*work)
                    if name in PEERS:
                        spans[name] = each = sink.take_spans() / turns
                        require(each >= _FEWEST_SPANS, f"{name} exported {each} spans a turn")
                    else:
                        stored = traced.call("stored")
                        require(stored == [_WHOLE_TURN] * turns, f"Hookline stored {stored}")
                    if number:
                        bare[name].append(without)
                        added[name].append(with_it - without)
            theirs = {name: median(added[name]) for name in PEERS}
            for name in [name for name in contenders if name not in PEERS]:
                what = f"CPU that tracing adds to a turn of W, {earlier} earlier messages"
                what += ", with a `thread_id`" * (name == IN_THREAD)
                target = "at most 0.25× the cheapest peer"
                yield against(what, target, median(added[name]), theirs, 0.25, added)
            exported = ", ".join(f"{name} {count:.0f}" for name, count in spans.items())
            yield Result(
                f"That turn with no tracer, {earlier} earlier messages",
                "",
                f"{duration(median(bare['Hookline']))} of CPU",
                None,
                {"seconds": bare, "spans": spans},
            )
    measured = f"{FIRINGS} firings, 2 model calls and 1 tool. Spans at the sink: {exported}"
    yield Result("Recorded of each turn", f"all {FIRINGS} firings", measured, True)
