"""Sums of whole numbers, so that what was added to a total can be taken off again exactly."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from agent_lib.records.reports import Figures
from agent_lib.records.usage import Usage


class Slot(IntEnum):
    """These numbers are stored."""

    COUNT = 0
    ERRORS = 1
    FALLBACKS = 2
    CHANGES = 3
    MICROSECONDS = 4
    MODEL_CALLS = 5
    SCRIPTED = 6
    UNREPORTED = 7
    UNPRICED = 8


# Each amount has a slot for its sum and the next one for how often it was known.
_INPUT, _OUTPUT, _CACHED, _REASONING, _COST = range(10, 20, 2)
_NANO = 1e9
_FIRST_BIN = 32
_GROWTH = math.log(1.1)
"""Each bin of the histogram is a tenth longer than the last, so its middle is off by under 5%."""

Tally = dict[int, int]
Key = tuple[str, str, str]
"""A kind, a name, and the subagent through which it called a model."""
Sheet = dict[Key, Tally]


def add(tally: Tally, slot: int, amount: int = 1) -> None:
    if amount:
        tally[slot] = tally.get(slot, 0) + amount


def add_time(tally: Tally, seconds: float, *, succeeded: bool) -> None:
    microseconds = max(round(seconds * 1e6), 1)
    add(tally, Slot.MICROSECONDS, microseconds)
    if succeeded:
        add(tally, _FIRST_BIN + round(math.log(microseconds) / _GROWTH))


def add_usage(tally: Tally, usage: Usage) -> None:
    for slot, amount in (
        (_INPUT, usage.input_tokens),
        (_OUTPUT, usage.output_tokens),
        (_CACHED, usage.cached_tokens),
        (_REASONING, usage.reasoning_tokens),
        (_COST, usage.cost and round(usage.cost * _NANO)),
    ):
        if amount is not None:
            add(tally, slot, int(amount))
            add(tally, slot + 1)
    add(tally, Slot.UNREPORTED, usage.unreported)
    add(tally, Slot.UNPRICED, usage.unpriced)


def merge(into: Tally, other: Tally, sign: int = 1) -> None:
    for slot, amount in other.items():
        if total := into.get(slot, 0) + sign * amount:
            into[slot] = total
        else:
            into.pop(slot, None)


def merge_sheet(into: Sheet, other: Sheet, sign: int = 1) -> None:
    for key, tally in other.items():
        merge(into.setdefault(key, {}), tally, sign)
        if not into[key]:
            del into[key]


def flatten(sheet: Sheet) -> list[Any]:
    return [[*key, tally] for key, tally in sheet.items()]


def sheet_of(lines: Iterable[Any]) -> Sheet:
    return {(kind, name, via): tally for kind, name, via, tally in lines}


def figures(tally: Tally) -> Figures:
    def amount(slot: int) -> int | None:
        return tally.get(slot, 0) if slot + 1 in tally else None

    cost = amount(_COST)
    p50, p95, p99 = _percentiles(tally, (50, 95, 99))
    return Figures(
        count=tally.get(Slot.COUNT, 0),
        errors=tally.get(Slot.ERRORS, 0),
        fallbacks=tally.get(Slot.FALLBACKS, 0),
        changes=tally.get(Slot.CHANGES, 0),
        model_calls=tally.get(Slot.MODEL_CALLS, 0),
        scripted=tally.get(Slot.SCRIPTED, 0),
        usage=Usage(
            amount(_INPUT),
            amount(_OUTPUT),
            amount(_CACHED),
            amount(_REASONING),
            None if cost is None else cost / _NANO,
            tally.get(Slot.UNREPORTED, 0),
            tally.get(Slot.UNPRICED, 0),
        ),
        seconds=tally.get(Slot.MICROSECONDS, 0) / 1e6,
        p50=p50,
        p95=p95,
        p99=p99,
    )


def _percentiles(tally: Tally, percents: tuple[int, ...]) -> list[float | None]:
    bins = sorted(item for item in tally.items() if item[0] >= _FIRST_BIN)
    total, seen = sum(number for _, number in bins), 0
    found: list[float | None] = []
    for slot, number in bins:
        seen += number
        while len(found) < len(percents) and seen * 100 >= total * percents[len(found)]:
            found.append(math.exp((slot - _FIRST_BIN) * _GROWTH) / 1e6)
    return found or [None] * len(percents)
