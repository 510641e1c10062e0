"""Adding up each contender's runs, and putting the totals into words."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from agent_lib.records import formats
from agent_lib.records.comparisons import Comparison, Contender, Measures, Score, Spread
from agent_lib.records.usage import Usage

_FEW_RUNS = 5
_SAME_TIME = 1.1
"""Medians within this ratio of each other are called a tie."""


@dataclass(frozen=True)
class Finding:
    title: str
    winners: tuple[int, ...]
    """Positions among the contenders. More than one is a tie, and none is no finding."""
    detail: str


def score(contender: Contender, all_runs: Sequence[Measures]) -> Score:
    runs = [run for run in all_runs if run.outcome != "stopped"]
    answered = [run for run in runs if run.outcome == "answered"]
    return Score(
        contender=contender,
        runs=len(runs),
        answered=len(answered),
        fell_back=sum(run.fell_back for run in runs),
        rescued=sum(run.fell_back for run in answered),
        outcomes=_tally(run.outcome for run in runs),
        answered_by=_tally(run.model for run in answered),
        paths=_tally(run.path for run in runs),
        overridden_by=_tally(run.overridden_by for run in runs if contender.models),
        attempts=sum(run.attempts for run in runs),
        failures=sum(run.failures for run in runs),
        injected=sum(run.injected for run in runs),
        withheld=sum(run.withheld for run in runs),
        first_token=spread(run.first_token for run in answered),
        seconds=spread(run.seconds for run in answered),
        lost_seconds=sum(run.lost_seconds for run in runs),
        lost_cost=sum(run.lost_cost or 0 for run in runs),
        lost_unknown=sum(run.lost_cost is None for run in runs),
        usage=Usage.total(run.usage for run in all_runs),
    )


def spread(values: Iterable[float | None]) -> Spread:
    """By nearest rank, so each figure is a time that some run took."""
    known = sorted(value for value in values if value is not None)
    if not known:
        return Spread(None, None, 0)
    p50, p95 = (known[math.ceil(len(known) * share / 100) - 1] for share in (50, 95))
    return Spread(p50, p95, len(known))


def findings(scores: Sequence[Score]) -> list[Finding]:
    """The most reliable contenders, then the fastest and the cheapest among those."""
    answering = [at for at, each in enumerate(scores) if each.answered]
    if not answering:
        return [Finding("Most reliable", (), "No contender answered")]

    def best(among: Sequence[int], by: Callable[[Score], float], within: float = 1) -> list[int]:
        ranked = sorted(among, key=lambda at: by(scores[at]))
        return [at for at in ranked if by(scores[at]) <= by(scores[ranked[0]]) * within]

    reliable = best(answering, lambda each: -each.answered / each.runs)
    fast = best(reliable, lambda each: each.seconds.p50 or 0, _SAME_TIME)
    found = [
        Finding("Most reliable", tuple(reliable), f"{success(scores[reliable[0]])} answered"),
        Finding("Fastest of those", tuple(fast), timing(scores[fast[0]].seconds)),
    ]
    if any(scores[at].usage.unpriced or scores[at].cost_per_answer is None for at in reliable):
        return [
            *found,
            Finding(
                "Cheapest of those", (), "Unknown: a model has no price, or reported no tokens"
            ),
        ]
    cheap = best(reliable, lambda each: each.cost_per_answer or 0, 1.001)
    cheap = [at for at in cheap if scores[at].cost_is_whole or not scores[at].usage.cost] or cheap
    detail = f"{cost_per_answer(scores[cheap[0]])} an answer"
    return [*found, Finding("Cheapest of those", tuple(cheap), detail)]


def leader(scores: Sequence[Score]) -> str | None:
    """A sentence, if one contender is among the best in every respect that is known."""
    found = [finding for finding in findings(scores) if finding.winners]
    best = set.intersection(*(set(finding.winners) for finding in found)) if found else set()
    if len(best) != 1:
        return None
    at = best.pop()
    claim = "no contender answered more often"
    if len(found[0].winners) > 1:
        claim += f", and none as reliable was {'faster or cheaper' if found[2:] else 'faster'}"
    few = " So few runs may mislead: add prompts or repeats." * (scores[at].runs < _FEW_RUNS)
    return f"Contender {at + 1} ({scores[at].contender.label}) leads: {claim}.{few}"


def cautions(comparison: Comparison, scores: Sequence[Score]) -> Iterator[str]:
    """What the figures alone would hide."""
    for each in scores:
        name = each.contender.label
        for router, times in each.overridden_by.items():
            yield f"{name}: {router} overrode the model in {times:,} of {_runs(each)}."
        if times := each.outcomes.get("error as answer", 0):
            yield (
                f"{name}: middleware turned the model's error into the answer in {times:,} of "
                f"{_runs(each)}. These do not count as answered."
            )
        if times := each.outcomes.get("cut off", 0):
            yield (
                f"{name}: a stream that ended early was accepted as the answer in {times:,} of "
                f"{_runs(each)}. These do not count as answered. "
                "Set require_finish_signal=True on the model."
            )
    if comparison.status == "completed":
        for model in comparison.unused_faults:
            yield f"No call to {model} met its injected fault."
    if withheld := sum(each.withheld for each in scores):
        yield (
            f"Not executed: {formats.count(withheld, 'tool call')}. "
            "List tools that change nothing in read_only_tools to let them run."
        )


def share(part: int, whole: int) -> str:
    """Never rounded to 0% or 100% unless it is."""
    if not whole:
        return "—"
    percent = 100 * part / whole
    return f"{min(max(percent, 1), 99) if 0 < part < whole else percent:.0f}%"


def success(each: Score) -> str:
    return f"{share(each.answered, each.runs)} ({each.answered:,} of {each.runs:,})"


def timing(times: Spread) -> str:
    if not times.n:
        return "—"
    if times.n == 1:
        return f"{formats.duration(times.p50)}, n=1"
    return f"p50 {formats.duration(times.p50)}, p95 {formats.duration(times.p95)}, n={times.n:,}"


def cost_per_answer(each: Score) -> str:
    if not each.answered:
        return "—"
    if each.cost_per_answer is None:
        return "no price" if each.usage.unpriced else formats.NOT_REPORTED
    return "at least " * (not each.cost_is_whole) + formats.cost(each.cost_per_answer)


def lost(each: Score) -> str:
    """To failed attempts, over all runs."""
    if not each.failures:
        return "nothing"
    cost = formats.cost(each.lost_cost)
    if each.lost_unknown:
        cost = f"at least {cost}" if each.lost_cost else f"cost {formats.NOT_REPORTED}"
    return f"{formats.duration(each.lost_seconds)}, {cost}"


def _runs(each: Score) -> str:
    return formats.count(each.runs, "run")


def _tally(values: Iterable[str | None]) -> dict[str, int]:
    return dict(Counter(filter(None, values)).most_common())
