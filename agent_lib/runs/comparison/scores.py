"""Adding up each contender's runs, and putting the totals into words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agent_lib.records import formats
from agent_lib.records.comparisons import Comparison, Contender, Measures, Score, Spread
from agent_lib.records.usage import Usage

_FEW_RUNS = 5
_SAME_SHARE, _SAME_SECONDS = 0.1, 0.05
"""Medians as close as either of these are called a tie."""
_FASTEST, _CHEAPEST = "Fastest of those", "Cheapest of those"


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
    if not any(each.answered for each in scores):
        return [Finding("Most reliable", (), "No contender answered")]
    rates = {at: each.answered / each.runs for at, each in enumerate(scores) if _ranked(each)}
    if len(rates) < 2:
        return [Finding("Most reliable", (), "Fewer than two contenders can be ranked")]
    if not (top := max(rates.values())):
        return [Finding("Most reliable", (), "No contender that can be ranked answered")]
    reliable = tuple(at for at, rate in rates.items() if rate == top)
    return [
        Finding("Most reliable", reliable, f"{success(scores[reliable[0]])} answered"),
        _fastest(scores, reliable),
        _cheapest(scores, reliable),
    ]


def leader(scores: Sequence[Score]) -> str | None:
    """A sentence, if all can be ranked and one is among the best in every known respect."""
    found = [finding for finding in findings(scores) if finding.winners]
    best = set.intersection(*(set(finding.winners) for finding in found)) if found else set()
    if len(best) != 1 or not all(map(_ranked, scores)):
        return None
    at = best.pop()
    claim = "no contender answered more often"
    if len(found[0].winners) > 1:
        better = ("faster" if each.title == _FASTEST else "cheaper" for each in found[1:])
        claim += f", and none as reliable was {' or '.join(better)}"
    few = " So few runs may mislead: add prompts or repeats." * (scores[at].runs < _FEW_RUNS)
    return f"Contender {at + 1} ({scores[at].contender.label}) leads: {claim}.{few}"


def cautions(comparison: Comparison, scores: Sequence[Score]) -> Iterator[str]:
    """What the figures alone would hide."""
    for each in scores:
        name = each.contender.label
        if not each.runs:
            yield f"{name}: no run finished, so it is not ranked."
        for router, times in each.overridden_by.items():
            yield (
                f"{name}: {router} overrode the model in {times:,} of {_runs(each)}, "
                "so it is not ranked."
            )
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
    if not each.attempts:
        return "no model calls"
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


def _ranked(each: Score) -> bool:
    return bool(each.runs) and not each.overridden_by


def _fastest(scores: Sequence[Score], among: Sequence[int]) -> Finding:
    times = {at: scores[at].seconds for at in among}
    if len(among) > 1 and any(each.n < _FEW_RUNS for each in times.values()):
        return Finding(_FASTEST, (), f"Too few runs to tell: each needs {_FEW_RUNS} answers")
    order = sorted(among, key=lambda at: times[at].p50 or 0)
    best = times[order[0]]
    tied = tuple(at for at in order if not _slower(times[at], best))
    return Finding(_FASTEST, tied, timing(best))


def _slower(times: Spread, best: Spread) -> bool:
    # For normal times, 1.5 * (p95 - p50) / sqrt(n) is two standard errors of the median.
    errors = (1.5 * ((s.p95 or 0) - (s.p50 or 0)) / math.sqrt(s.n) for s in (times, best))
    least = best.p50 or 0
    return (times.p50 or 0) - least > max(least * _SAME_SHARE, _SAME_SECONDS, math.hypot(*errors))


def _cheapest(scores: Sequence[Score], among: Sequence[int]) -> Finding:
    if not any(scores[at].attempts for at in among):
        return Finding(_CHEAPEST, (), "No model was called")
    costs = {at: scores[at].cost_per_answer if scores[at].attempts else 0 for at in among}
    if None in costs.values() or any(scores[at].usage.unpriced for at in among):
        return Finding(_CHEAPEST, (), "Unknown: a model has no price, or reported no tokens")
    order = sorted(among, key=lambda at: costs[at] or 0)
    cheap = [at for at in order if (costs[at] or 0) <= (costs[order[0]] or 0) * 1.001]
    cheap = [at for at in cheap if scores[at].cost_is_whole or not scores[at].usage.cost] or cheap
    return Finding(_CHEAPEST, tuple(cheap), f"{cost_per_answer(scores[cheap[0]])} an answer")


def _runs(each: Score) -> str:
    return formats.count(each.runs, "run")


def _tally(values: Iterable[str | None]) -> dict[str, int]:
    return dict(Counter(filter(None, values)).most_common())
