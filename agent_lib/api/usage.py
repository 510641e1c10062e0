"""Tokens, cost, latency, errors and fallbacks, added up over runs."""

from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime
from typing import get_args

from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.records.errors import InvalidInput, StorageError
from agent_lib.records.reports import Caller, Grain, Period, Subject, UsageReport
from agent_lib.storage import usage
from agent_lib.storage.attribution import ANSWERS, UNKNOWN
from agent_lib.storage.tallies import Sheet, Slot, Tally, figures, merge, merge_sheet
from agent_lib.storage.usage import RUNS, Bucket, Totals

_DAYS_BY_HOUR = 2
_DAYS_BY_DAY = 92


class UsageReports(Section):
    def __init__(self, services: Services) -> None:
        self._db = services.db
        services.chores.append(self._forget_deleted)
        services.closers.append(self._forget_deleted)

    def report(
        self,
        first: date | None = None,
        last: date | None = None,
        *,
        agent: str | None = None,
        comparisons: bool = False,
    ) -> UsageReport:
        """The runs that began on these days, in this machine's time zone, and have paused or ended.

        The runs of comparisons are reported apart from all others, with `comparisons=True`.
        """
        low, high = first or date.min, last or date.max
        if low > high:
            raise InvalidInput(f"The first day, {first}, is after the last, {last}.")
        with self._db.read() as connection:
            totals = Totals(connection, _origins(comparisons), agent, self._only)
            known = {date.fromisoformat(bucket.period) for bucket in totals.buckets("day")}
            days = sorted(day for day in known if low <= day <= high)
            if not days:
                return _report({}, "day", None, None)
            grain = _grain((days[-1] - days[0]).days + 1, everything=len(days) == len(known))
            sheets = totals.sheets(grain, days[0], days[-1])
        return _report(sheets, grain, days[0], days[-1])

    def agents(self, *, comparisons: bool = False) -> list[str]:
        """The names of the agents that have runs."""
        with self._db.read() as connection:
            buckets = Totals(connection, _origins(comparisons), None, self._only).buckets("month")
        return sorted({bucket.agent for bucket in buckets})

    def _forget_deleted(self) -> None:
        # Reports are right without this, so a database that cannot be written is no obstacle.
        with suppress(StorageError):
            with self._db.read() as connection:
                due = usage.has_deleted_runs(connection)
            if due:
                with self._db.write() as connection:
                    usage.settle(connection)


def _origins(comparisons: bool) -> tuple[str, ...]:
    return ("comparison",) if comparisons else ("chat", "recorded")


def _grain(days: int, everything: bool) -> Grain:
    if days <= _DAYS_BY_HOUR:
        return "hour"
    # A month's total cannot be cut at a day.
    return "month" if days > _DAYS_BY_DAY and everything else "day"


def _report(
    sheets: dict[Bucket, Sheet], grain: Grain, first: date | None, last: date | None
) -> UsageReport:
    agents: dict[str, Sheet] = defaultdict(dict)
    periods: dict[str, Sheet] = defaultdict(dict)
    for bucket, sheet in sheets.items():
        merge_sheet(agents[bucket.agent], sheet)
        charted = {key: tally for key, tally in sheet.items() if key == RUNS or key[0] == "model"}
        merge_sheet(periods[bucket.period], charted)
    total: Tally = {}
    by: dict[str, dict[str, Tally]] = {each: defaultdict(dict) for each in get_args(Subject)}
    callers: dict[Caller, Tally] = defaultdict(dict)
    for agent, sheet in agents.items():
        by["agent"][agent] = sheet[RUNS]
        merge(total, sheet[RUNS])
        for key, tally in sheet.items():
            kind, name, subagent = key
            if kind in by:
                merge(by[kind][name], tally)
            if key in (ANSWERS, UNKNOWN):
                merge(callers[Caller("agent" if key == ANSWERS else "unknown", agent)], tally)
            elif kind in ("middleware", "tool") and Slot.MODEL_CALLS in tally:
                made = Caller("tool" if kind == "tool" else "middleware", name, subagent or None)
                merge(callers[made], tally)
    return UsageReport(
        total=figures(total),
        first=first,
        last=last,
        grain=grain,
        periods=tuple(_period(period, grain, periods[period]) for period in sorted(periods)),
        by={
            subject: {name: figures(tally) for name, tally in sorted(by[subject].items())}
            for subject in get_args(Subject)
        },
        callers={caller: figures(tally) for caller, tally in callers.items()},
    )


def _period(period: str, grain: Grain, sheet: Sheet) -> Period:
    start = datetime.fromisoformat(f"{period}-01" if grain == "month" else period)
    models = {key[1]: figures(tally) for key, tally in sheet.items() if key != RUNS}
    return Period(start, figures(sheet[RUNS]), models)
