"""The cost of each step at a size and at ten times that size, and whether it grew too fast."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks import costs
from benchmarks.costs import Cost
from benchmarks.remote import Remote
from benchmarks.results import Result, duration

_LINEAR = 15
"""Ten times the input may cost this many times as much."""
_NOISE_SECONDS = 0.1
_NOISE_BYTES = 30 * 2**20
_SLOW_PAGE_SECONDS = 3.0


class Steps:
    """Take each step first at the small size, then at the large."""

    def __init__(self, title: str, small: int) -> None:
        self._title = f"{title}: {small:,} → {10 * small:,}"
        self._taken: dict[tuple[str, str], list[Cost]] = defaultdict(list)

    def python(self, step: str, user: Remote, *call: Any) -> Any:
        with costs.watched(user.pid) as cost:
            value = user.call(*call)
        self.add("Python", step, cost)
        return value

    def command(self, step: str, *arguments: str) -> str:
        cost, printed = costs.run(costs.HOOKLINE, *arguments)
        self.add("CLI", step, cost)
        return printed

    def add(self, way: str, step: str, cost: Cost) -> None:
        self._taken[way, step].append(cost)

    def results(self) -> Iterator[Result]:
        for way in dict.fromkeys(way for way, _ in self._taken):
            steps = {step: pair for (its, step), pair in self._taken.items() if its == way}
            flagged = {step for step, pair in steps.items() if _too_much(way, *pair)}
            times = [
                f"{f'**{step}**' if step in flagged else step} "
                + " → ".join(duration(cost.seconds) for cost in pair)
                for step, pair in steps.items()
            ]
            small, large = (max(pair[at].peak for pair in steps.values()) for at in (0, 1))
            yield Result(
                f"{self._title}, {way}",
                "linear at most" + f"; {_SLOW_PAGE_SECONDS:g} s" * (way == "pages"),
                f"{'; '.join(times)}. Peak {small / 2**20:,.0f} → {large / 2**20:,.0f} MiB",
                not flagged,
                {step: [vars(cost) for cost in pair] for step, pair in steps.items()},
            )


def _too_much(way: str, small: Cost, large: Cost) -> bool:
    return (
        large.cpu > _LINEAR * small.cpu + _NOISE_SECONDS
        or large.peak - large.before > _LINEAR * (small.peak - small.before + _NOISE_BYTES)
        or (way == "pages" and large.seconds > _SLOW_PAGE_SECONDS)
    )
