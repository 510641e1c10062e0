"""Fifty conversations streaming at once on SQLite, for 10,000 turns of a light agent."""

import time
from collections import Counter
from collections.abc import Iterator
from statistics import median

from benchmarks import costs
from benchmarks.remote import Remote
from benchmarks.results import Result, mebibytes

_PEOPLE = 50
_LEVEL = 1.05


def measure(quick: bool) -> Iterator[Result]:
    stages, turns = (5, 2) if quick else (20, 10)
    outcomes: Counter[str] = Counter()
    memory = []
    with Remote("crowd", str(_PEOPLE)) as crowd:
        crowd.call("converse", -1, 1)
        began = time.perf_counter()
        for stage in range(stages):
            outcomes += Counter(crowd.call("converse", stage, turns))
            memory.append(costs.resident(crowd.pid))
        seconds = time.perf_counter() - began
    total = outcomes.total()
    errors = total - outcomes["whole"] - outcomes["lost"]
    yield Result(
        f"{_PEOPLE} conversations streaming at once on SQLite, {total:,} turns",
        "no error, no lost token",
        f"{errors} errors, {outcomes['lost']} turns with a lost token, "
        f"{total / seconds:.0f} turns a second",
        outcomes["whole"] == total,
        dict(outcomes),
    )
    fifth = stages // 5
    early, late = median(memory[fifth : 2 * fifth]), median(memory[-fifth:])
    yield Result(
        "Resident memory over those turns, the last fifth against the second",
        f"level: at most {_LEVEL}×",
        f"{mebibytes(late)}, or {late / early:.2f}× {mebibytes(early)}",
        late <= _LEVEL * early,
        {"bytes": memory},
    )
