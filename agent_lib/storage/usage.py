"""Totals by hour, day and month, so that a report never reads runs.

A turn only appends entries. `settle` moves them into the totals in batches, and takes deleted
runs off again. Reading adds what is not yet settled, so it is never behind.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from itertools import groupby
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, bindparam, delete, false, func, insert, select

from agent_lib.records.reports import Grain
from agent_lib.storage import traces
from agent_lib.storage.attribution import Counted, from_stored, sheet_for
from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.objects import compress, decompress
from agent_lib.storage.runs import row_of, usage_of
from agent_lib.storage.tables.runs import runs
from agent_lib.storage.tables.usage import usage_casts as casts
from agent_lib.storage.tables.usage import usage_entries as entries
from agent_lib.storage.tables.usage import usage_totals as totals
from agent_lib.storage.tallies import (
    Key,
    Sheet,
    Slot,
    Tally,
    add,
    add_time,
    add_usage,
    flatten,
    merge_sheet,
    sheet_of,
)
from agent_lib.storage.unpacking import dumps, loads

RUNS: Key = ("runs", "", "")
BATCH = 64
"""How many entries may wait."""

_PERIOD_LENGTH: dict[Grain, int] = {"hour": 13, "day": 10, "month": 7}
_EVERYONE = ""
_WAITING = entries.c.counted == false()
_ORPHANED = entries.c.run_id.is_(None)
_APPEND = insert(entries)
_CAST_EXISTS = select(casts.c.id).where(casts.c.id == bindparam("id"), casts.c.position == 0)
_FAILURE_AND_BACKLOG = select(
    runs.c.failure, select(func.count()).where(_WAITING).scalar_subquery()
).where(runs.c.id == bindparam("run_id"))
_UNSETTLED = (
    select(entries.c.counted, entries.c.last_span, entries.c.cast_id, entries.c.body, runs)
    .join_from(entries, runs)
    .where(entries.c.run_id.in_(select(entries.c.run_id).where(_WAITING)))
    .order_by(entries.c.run_id)
)
_NOTHING = compress(dumps([None, []]))


class Bucket(NamedTuple):
    person: str
    """Empty for the totals of everyone."""
    grain: Grain
    period: str
    """The start of an ISO time: `2030-01`, `2030-01-02` or `2030-01-02T15`."""
    origin: str
    agent: str


def add_spans(connection: Connection, run_id: str, spans: Sequence[Counted]) -> None:
    """Count the spans of one stretch of a run, in the transaction that pauses or ends it."""
    spans = list(spans)
    sheet = sheet_for(spans)
    entry = {
        "run_id": run_id,
        "counted": False,
        "last_span": spans[-1].id if spans else 0,
        "cast_id": _cast(connection, sheet),
        "body": compress(dumps([None, flatten(sheet)])),
    }
    connection.execute(_APPEND, entry)


def count_run(connection: Connection, run_id: str) -> None:
    """Count a run whose row has just reached an end. A continued run reaches one again."""
    failure, backlog = connection.execute(_FAILURE_AND_BACKLOG, {"run_id": run_id}).one()
    if failure == "crashed":
        query = select(func.max(entries.c.last_span)).where(entries.c.run_id == run_id)
        known = connection.scalar(query) or 0
        spans = traces.spans_of(connection, row_of(connection, run_id))
        add_spans(connection, run_id, [from_stored(span) for span in spans if span.id > known])
    else:
        entry = {"run_id": run_id, "counted": False, "last_span": 0, "body": _NOTHING}
        connection.execute(_APPEND, entry)
    if backlog >= BATCH:
        settle(connection)


def runs_using(kind: Literal["model", "tool", "middleware"], name: str) -> Select[str]:
    """The ids of the runs in which it took part, up to their last pause or end."""
    having = select(casts.c.id).where(casts.c.kind == kind, casts.c.name == name)
    return select(entries.c.run_id).where(entries.c.cast_id.in_(having), ~_ORPHANED)


def has_deleted_runs(connection: Connection) -> bool:
    return connection.scalar(select(entries.c.id).where(_ORPHANED).limit(1)) is not None


def settle(connection: Connection) -> None:
    deleted = has_deleted_runs(connection)
    changes, recounted = _unsettled(connection)
    for bucket, change in changes.items():
        this = [totals.c[name] == value for name, value in bucket._asdict().items()]
        body = connection.scalar(select(totals.c.body).where(*this))
        sheet = _sheet(body) if body else {}
        merge_sheet(sheet, change)
        if sheet:
            row = {**bucket._asdict(), "body": compress(dumps(flatten(sheet)))}
            connection.execute(upsert(totals), row)
        else:
            connection.execute(delete(totals).where(*this))
    if recounted:
        replaced = delete(entries).where(entries.c.run_id == bindparam("run"))
        connection.execute(replaced, [{"run": entry["run_id"]} for entry in recounted])
        joined = {
            parts: _joined_cast(connection, parts) for parts in {e["cast_id"] for e in recounted}
        }
        for entry in recounted:
            entry |= {"cast_id": joined[entry["cast_id"]], "body": compress(dumps(entry["body"]))}
        connection.execute(_APPEND, recounted)
    if deleted:
        connection.execute(delete(entries).where(_ORPHANED))
        used = select(entries.c.id).where(entries.c.cast_id == casts.c.id).exists()
        connection.execute(delete(casts).where(~used))


class Totals:
    """One reading of the totals."""

    def __init__(
        self,
        connection: Connection,
        origins: Collection[str],
        agent: str | None,
        person: str | None,
    ) -> None:
        self._connection = connection
        person = person or _EVERYONE
        self._where: list[ColumnElement[bool]] = [
            totals.c.person == person,
            totals.c.origin.in_(origins),
        ]
        if agent is not None:
            self._where.append(totals.c.agent == agent)
        self._changes = {
            bucket: change
            for bucket, change in _unsettled(connection)[0].items()
            if bucket.person == person
            and bucket.origin in origins
            and agent in (None, bucket.agent)
        }

    def sheets(self, grain: Grain, first: date, last: date) -> dict[Bucket, Sheet]:
        """The periods that have runs, among those that hold the days from `first` to `last`."""
        length = _PERIOD_LENGTH[grain]
        low, high = f"{first}T00"[:length], f"{last}T23"[:length]
        within = (totals.c.grain == grain, totals.c.period.between(low, high))
        rows = self._connection.execute(select(totals).where(*self._where, *within))
        found = {Bucket._make(row[:-1]): _sheet(row.body) for row in rows}
        for bucket, change in self._changes.items():
            if bucket.grain == grain and low <= bucket.period <= high:
                merge_sheet(found.setdefault(bucket, {}), change)
        return {bucket: sheet for bucket, sheet in found.items() if sheet}

    def buckets(self, grain: Grain) -> set[Bucket]:
        """Those that have runs, found without reading their sheets."""
        query = select(*totals.primary_key).where(*self._where, totals.c.grain == grain)
        found = {Bucket._make(row) for row in self._connection.execute(query)}
        for bucket, change in self._changes.items():
            if bucket.grain == grain:
                found.add(bucket)
                if change.get(RUNS, {}).get(Slot.COUNT, 0) < 0:
                    day = date.fromisoformat(f"{bucket.period}-01"[:10])
                    if bucket not in self.sheets(grain, day, day):
                        found.remove(bucket)
        return found


def _unsettled(connection: Connection) -> tuple[dict[Bucket, Sheet], list[dict[str, Any]]]:
    """How the totals must change, and the one entry that each changed run is left with.

    Such an entry still has its body unpacked, and the set of its stretches' casts.
    """
    hours: dict[tuple[str, ...], Sheet] = defaultdict(dict)
    for body in connection.scalars(select(entries.c.body).where(_ORPHANED)):
        place, lines = loads(decompress(body))
        if place:
            merge_sheet(hours[tuple(place)], sheet_of(lines), -1)
    recounted = []
    for run_id, group in groupby(connection.execute(_UNSETTLED).all(), key=lambda row: row.id):
        rows = list(group)
        sheet: Sheet = {}
        for row in rows:
            place, lines = loads(decompress(row.body))
            if place:
                merge_sheet(hours[tuple(place)], sheet_of(lines), -1)
            if sheet:
                merge_sheet(sheet, sheet_of(lines))
            else:
                sheet = sheet_of(lines)
        run = rows[0]
        sheet[RUNS] = _run_tally(run, sheet)
        hour = f"{datetime.fromtimestamp(run.started_at):%Y-%m-%dT%H}"
        place = (hour, run.origin, run.agent, run.person)
        merge_sheet(hours[place], sheet)
        recounted.append(
            {
                "run_id": run_id,
                "counted": True,
                "last_span": max(row.last_span for row in rows),
                "cast_id": frozenset(row.cast_id for row in rows if row.cast_id is not None),
                "body": [place, flatten(sheet)],
            }
        )
    changes: dict[Bucket, Sheet] = defaultdict(dict)
    for (hour, origin, agent, owner), change in hours.items():
        for grain, length in _PERIOD_LENGTH.items() if change else ():
            for person in {_EVERYONE, owner}:
                merge_sheet(changes[Bucket(person, grain, hour[:length], origin, agent)], change)
    return changes, recounted


def _run_tally(run: Row[*tuple[Any, ...]], sheet: Sheet) -> Tally:
    tally: Tally = {Slot.COUNT: 1}
    models = [line for (kind, _, _), line in sheet.items() if kind == "model"]
    add(tally, Slot.ERRORS, run.status == "failed")
    add(tally, Slot.FALLBACKS, any(badge[0] == "fallback" for badge in run.badges or ()))
    add(tally, Slot.MODEL_CALLS, run.model_calls)
    add(tally, Slot.SCRIPTED, sum(line.get(Slot.SCRIPTED, 0) for line in models))
    add_usage(tally, usage_of(run))
    add_time(tally, run.seconds, succeeded=run.status == "completed")
    return tally


def _cast(connection: Connection, keys: Collection[Key]) -> int | None:
    if not (members := sorted({(kind, name) for kind, name, _ in keys if name})):
        return None
    cast_id = int.from_bytes(hashlib.blake2b(dumps(members), digest_size=8).digest(), signed=True)
    if connection.scalar(_CAST_EXISTS, {"id": cast_id}) is None:
        rows = [
            {"id": cast_id, "position": position, "kind": kind, "name": name}
            for position, (kind, name) in enumerate(members)
        ]
        connection.execute(upsert(casts), rows)
    return cast_id


def _joined_cast(connection: Connection, parts: frozenset[int]) -> int | None:
    if len(parts) < 2:
        return next(iter(parts), None)
    members = connection.execute(select(casts.c.kind, casts.c.name).where(casts.c.id.in_(parts)))
    return _cast(connection, [(kind, name, "") for kind, name in members])


def _sheet(body: bytes) -> Sheet:
    return sheet_of(loads(decompress(body)))
