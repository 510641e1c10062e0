"""A run's time with its waits taken out, so that a day's wait does not flatten the chart."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from agent_lib.tracing.tree import SpanTree

_NOTICEABLE_SECONDS = 0.25


@dataclass(frozen=True)
class Wait:
    start: float
    end: float
    for_person: bool
    """Otherwise the run had stopped or failed, and was continued later."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


def waits_of(tree: SpanTree, decided_at: Sequence[float] = ()) -> list[Wait]:
    """The gaps between spans in which the run was not running."""
    if not tree.roots:
        return []
    endings = {tree.end(span): span for span in tree.roots}
    waits = []
    for start, end in tree.uncovered(tree.roots, tree.roots[0].start, tree.now):
        last = endings[start]
        # A tool's failure can be an ordinary result, after which the run goes on.
        broke_off = last.status != "ok" and (last.tool is None or last.tool.result is None)
        if any(start <= moment <= end for moment in decided_at):
            waits.append(Wait(start, end, for_person=True))
        elif broke_off and end - start > _NOTICEABLE_SECONDS:
            waits.append(Wait(start, end, for_person=last.status == "paused"))
    return waits


class Clock:
    """Gives each moment as the seconds of work since `origin`."""

    def __init__(self, origin: float, waits: Sequence[Wait]) -> None:
        self.origin = origin
        self.waits = waits
        self._starts = [wait.start for wait in waits]
        self._waited = list(accumulate(wait.seconds for wait in waits))

    def __call__(self, moment: float) -> float:
        at = bisect_right(self._starts, moment) - 1
        if at < 0:
            return moment - self.origin
        return max(moment, self.waits[at].end) - self.origin - self._waited[at]
