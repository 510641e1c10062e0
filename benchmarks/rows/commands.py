"""How long the commands that only read take, from start to exit."""

import json
from collections.abc import Iterator
from statistics import median

from benchmarks import costs, stock
from benchmarks.results import Result, duration, require

ABOUT = 1.2
"""How far over a target of "about" still meets it."""


def measure(quick: bool) -> Iterator[Result]:
    _, large = stock.sizes(quick)
    db = stock.database(large)
    listed = costs.run(costs.HOOKLINE, "approvals", "list", "--db", db, "--json")[1]
    require(len(json.loads(listed)) == large.pending, "not every pending approval was listed")
    commands = (
        ("`hookline --help`", ("--help",), 0.3),
        (f"`hookline approvals list`, {large}", ("approvals", "list", "--db", db), 1.0),
    )
    for what, arguments, target in commands:
        taken = [costs.run(costs.HOOKLINE, *arguments)[0] for _ in range(3 if quick else 7)]
        seconds, cpu = median(cost.seconds for cost in taken), median(cost.cpu for cost in taken)
        yield Result(
            what,
            f"about {target:g} s",
            f"{duration(seconds)} ({duration(cpu)} of CPU)",
            seconds <= ABOUT * target,
            {"seconds": [cost.seconds for cost in taken]},
        )
