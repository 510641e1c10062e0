"""The size of the database after a long thread of W, and what a turn costs by then."""

from collections.abc import Iterator
from statistics import median

from benchmarks import peers
from benchmarks.remote import Remote
from benchmarks.results import Result, against, duration, require

_LAST = 11
"""A turn's cost is the median of this many, up to the turn named."""


def measure(quick: bool) -> Iterator[Result]:
    turns = 20 if quick else 200
    with Remote("saver", "Hookline") as ours:
        with Remote("saver", "SqliteSaver", python=peers.program("SqliteSaver")) as stock:
            taken = [(ours.call("turn"), stock.call("turn")) for _ in range(turns)][-_LAST:]
            held = ours.call("messages"), stock.call("messages")
            require(held == (4 * turns, 4 * turns), f"the threads hold {held} messages")
            size, stock_size = ours.call("size"), stock.call("size")
        yield Result(
            f"The whole database after {turns} turns of W",
            "at most 1/200 of `SqliteSaver`",
            f"{size / 1e6:.2f} MB, or 1/{stock_size / size:.0f} of {stock_size / 1e6:,.0f} MB",
            size * 200 <= stock_size,
            {"bytes": size, "stock_bytes": stock_size},
        )
        for clock, name in (("cpu", "CPU"), ("wall", "elapsed")):
            mine, theirs = ([pair[side][clock] for pair in taken] for side in (0, 1))
            yield against(
                f"A whole turn of W through `Hookline.ask` at turn {turns}, {name}",
                "at most 0.25× `SqliteSaver` with no tracing",
                median(mine),
                {"SqliteSaver": median(theirs)},
                0.25,
                {"Hookline": mine, "SqliteSaver": theirs},
            )
        later = [ours.call("turn")["cpu"] for _ in range(9 * turns)]
        require(ours.call("messages") == 40 * turns, "the long thread lost messages")
        grown = ours.call("size")
    yield Result(
        f"The database after {10 * turns:,} turns",
        f"at most 11× that after {turns}",
        f"{grown / 1e6:.1f} MB, or {grown / size:.1f}×",
        grown <= 11 * size,
        {"bytes": grown},
    )
    measured = f"{duration(median(later[-_LAST:]))} of CPU"
    yield Result(f"A whole turn at turn {10 * turns:,}", "", measured, None, {"cpu": later[::50]})
