"""The rows of comparisons and of their trials."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import bindparam, case, func, insert, select, update

from agent_lib.records.comparisons import (
    Attempt,
    Comparison,
    Contender,
    Fault,
    Measures,
    Retry,
    Trial,
)
from agent_lib.records.errors import NotFound
from agent_lib.records.usage import Usage
from agent_lib.storage import threads
from agent_lib.storage.database import Connection
from agent_lib.storage.people import only
from agent_lib.storage.runs import RunRow
from agent_lib.storage.tables.comparisons import comparisons, trials
from agent_lib.storage.tables.runs import runs

_COUNT_ONE = (
    update(comparisons)
    .where(comparisons.c.id == bindparam("comparison_id"))
    .values(done=comparisons.c.done + 1)
)


def add(
    connection: Connection,
    comparison: Comparison,
    owner: str,
    source_thread_id: str | None,
    person: str,
) -> None:
    setup = asdict(comparison)
    columns = {name: setup.pop(name) for name in list(setup) if name in comparisons.c}
    threads.add(
        connection,
        id=comparison.id,
        title=comparison.title,
        agent=comparison.agent,
        origin="comparison",
        source_thread_id=source_thread_id,
        person=person,
    )
    connection.execute(
        insert(comparisons), {**columns, "owner": owner, "setup": setup, "person": person}
    )


def get(connection: Connection, comparison_id: str) -> Comparison:
    row = connection.execute(select(comparisons).where(comparisons.c.id == comparison_id)).first()
    if row is None:
        raise NotFound(f"There is no comparison {comparison_id!r}.")
    return _comparison(row)


def recent(connection: Connection, limit: int | None, person: str | None) -> list[Comparison]:
    query = select(comparisons).where(*only(comparisons, person))
    query = query.order_by(comparisons.c.created_at.desc()).limit(limit)
    return [_comparison(row) for row in connection.execute(query)]


def running(connection: Connection) -> Sequence[RunRow]:
    query = select(comparisons.c.id, comparisons.c.owner, comparisons.c.stop_requested)
    return connection.execute(query.where(comparisons.c.status == "running")).all()


def change_running(connection: Connection, comparison_id: str, **columns: Any) -> None:
    going = comparisons.c.id == comparison_id, comparisons.c.status == "running"
    connection.execute(update(comparisons).where(*going), columns)


def add_trial(connection: Connection, comparison_id: str, trial: Trial) -> None:
    troubled = trial.measures.outcome != "answered" or trial.measures.failures > 0
    row = {**asdict(trial), "comparison_id": comparison_id, "troubled": troubled}
    connection.execute(insert(trials), row)
    connection.execute(_COUNT_ONE, {"comparison_id": comparison_id})


def measures_of(connection: Connection, comparison_id: str) -> Iterator[tuple[int, Measures]]:
    """Each trial's contender and measures."""
    query = select(trials.c.contender, trials.c.measures)
    for contender, stored in connection.execute(
        query.where(trials.c.comparison_id == comparison_id)
    ):
        yield contender, _measures(stored)


def trials_of(
    connection: Connection, comparison_id: str, prompts: Sequence[int] | None = None
) -> list[Trial]:
    query = select(trials).where(trials.c.comparison_id == comparison_id)
    if prompts is not None:
        query = query.where(trials.c.prompt.in_(prompts))
    return [
        Trial(
            row.contender,
            row.prompt,
            row.repeat,
            row.run_id,
            _measures(row.measures),
            tuple(Attempt(**each | {"injected": tuple(each["injected"])}) for each in row.ladder),
        )
        for row in connection.execute(query.order_by(*trials.primary_key))
    ]


def prompts_of(connection: Connection, comparison_id: str) -> list[tuple[int, str, bool]]:
    """The number and start of each prompt that has run, and whether any run of it met trouble."""
    troubled = func.max(case((trials.c.troubled, 1), else_=0))
    grouped = (
        select(trials.c.prompt, func.min(trials.c.run_id).label("run_id"), troubled.label("bad"))
        .where(trials.c.comparison_id == comparison_id)
        .group_by(trials.c.prompt)
        .subquery()
    )
    query = select(grouped.c.prompt, runs.c.prompt, grouped.c.bad)
    query = query.join(runs, runs.c.id == grouped.c.run_id).order_by(grouped.c.prompt)
    return [(number, text, bool(bad)) for number, text, bad in connection.execute(query)]


def runs_of(connection: Connection, comparison_id: str) -> Sequence[RunRow]:
    query = select(runs).join(trials, trials.c.run_id == runs.c.id)
    return connection.execute(query.where(trials.c.comparison_id == comparison_id)).all()


def _measures(stored: dict[str, Any]) -> Measures:
    return Measures(usage=Usage(**stored.pop("usage")), **stored)


def _comparison(row: RunRow) -> Comparison:
    fields = {**row._asdict(), **row.setup}
    for name in ("owner", "stop_requested", "setup", "person"):
        del fields[name]
    fields["contenders"] = tuple(map(_contender, fields["contenders"]))
    fields["faults"] = tuple(Fault(**fault) for fault in fields["faults"])
    fields |= {name: tuple(fields[name]) for name in ("chains", "unused_faults")}
    return Comparison(**fields)


def _contender(stored: dict[str, Any]) -> Contender:
    models, retry = stored.pop("models"), stored.pop("retry")
    return Contender(tuple(models), retry and Retry(**retry), **stored)
