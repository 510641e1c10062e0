"""The breakdowns. Each row links to its runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from agent_lib.records import formats
from agent_lib.records.csv_export import to_csv
from agent_lib.records.reports import Caller, Figures, Subject, UsageReport
from agent_lib.ui.links import Link
from agent_lib.ui.text import visible
from agent_lib.ui.usage.charts import PERIOD_FORMATS
from agent_lib.ui.usage.scope import Scope
from agent_lib.ui.usage.summary import percent


class Row(NamedTuple):
    name: str
    figures: Figures
    runs: Link


class Column(NamedTuple):
    label: str
    csv_name: str
    value: Callable[[Figures], float | None]
    words: Callable[[Any], str] = "{:,.0f}".format


def _counted(label: str) -> Column:
    return Column(label, label.lower(), lambda each: each.count)


_TOKENS = (
    Column("Input", "input_tokens", lambda each: each.usage.input_tokens),
    Column("Cached", "cached_tokens", lambda each: each.usage.cached_tokens),
    Column("Output", "output_tokens", lambda each: each.usage.output_tokens),
    Column("Reasoning", "reasoning_tokens", lambda each: each.usage.reasoning_tokens),
    Column("Cost", "cost_usd", lambda each: each.usage.cost, formats.cost),
)
_LATENCY = (
    Column("p50", "p50_seconds", lambda each: each.p50, formats.duration),
    Column("p95", "p95_seconds", lambda each: each.p95, formats.duration),
    Column("p99", "p99_seconds", lambda each: each.p99, formats.duration),
)
_ERRORS = Column("Failed", "error_rate", lambda each: each.error_rate, percent)
_FALLBACKS = Column("Fell back", "fallback_rate", lambda each: each.fallback_rate, percent)
_CHANGES = Column("Changed", "firings_that_changed", lambda each: each.changes)
_CALLS = Column("Model calls", "model_calls", lambda each: each.model_calls)
_GAPS = (
    Column("", "calls_without_tokens", lambda each: each.usage.unreported),
    Column("", "calls_without_price", lambda each: each.usage.unpriced),
    Column("", "scripted_calls", lambda each: each.scripted),
)
_PERCENTILES = "Percentiles are of those that succeeded, to within 5%."


@dataclass(frozen=True)
class Table:
    rows: Callable[[UsageReport, Scope], Iterator[Row]]
    columns: tuple[Column, ...]
    caption: str


def _by(subject: Subject) -> Callable[[UsageReport, Scope], Iterator[Row]]:
    def rows(report: UsageReport, scope: Scope) -> Iterator[Row]:
        for name, figures in sorted(report.by[subject].items(), key=lambda item: -item[1].count):
            yield Row(name, figures, scope.runs(**{subject: name}))

    return rows


def _callers(report: UsageReport, scope: Scope) -> Iterator[Row]:
    for caller, figures in sorted(report.callers.items(), key=lambda item: -item[1].model_calls):
        subject = "agent" if caller.kind == "unknown" else caller.kind
        yield Row(_caller_name(caller), figures, scope.runs(**{subject: caller.name}))


def _caller_name(caller: Caller) -> str:
    if caller.subagent:
        return f"Subagent {caller.subagent}, through {caller.name}"
    return {
        "agent": f"Answers of {caller.name}",
        "unknown": f"Unrecorded hooks of {caller.name}",
        "tool": f"Tool {caller.name}",
    }.get(caller.kind, caller.name)


def _periods(report: UsageReport, scope: Scope) -> Iterator[Row]:
    for period in reversed(report.periods):
        first = last = period.start.date()
        if report.grain == "month":
            last = (first + timedelta(31)).replace(day=1) - timedelta(1)
        runs = scope.runs(**{"from": first, "to": last})
        yield Row(f"{period.start:{PERIOD_FORMATS[report.grain]}}", period.runs, runs)


_OF_RUNS = (_counted("Runs"), *_TOKENS, *_LATENCY, _ERRORS, _FALLBACKS)
_RUN_TIME = f"A run's time leaves out waiting for a person. {_PERCENTILES}"
TABLES = {
    "Model": Table(
        _by("model"),
        (_counted("Attempts"), *_TOKENS, *_LATENCY, _ERRORS, _FALLBACKS),
        f"“Fell back” is the share of attempts that another model took over. {_PERCENTILES}",
    ),
    "Agent": Table(_by("agent"), _OF_RUNS, _RUN_TIME),
    "Tool": Table(
        _by("tool"),
        (_counted("Calls"), *_LATENCY, _ERRORS, _CALLS, *_TOKENS[::2]),
        f"Tokens are those of the tool's own model calls and its subagent's. {_PERCENTILES}",
    ),
    "Middleware": Table(
        _by("middleware"),
        (_counted("Firings"), _CHANGES, *_LATENCY, _ERRORS, _FALLBACKS, _CALLS, *_TOKENS[::2]),
        f"Time, errors and tokens are a hook's own, without what it wraps. {_PERCENTILES}",
    ),
    "Caller": Table(
        _callers, (_CALLS, *_TOKENS), "Each model call is counted once, under whoever made it."
    ),
    "Period": Table(_periods, _OF_RUNS, _RUN_TIME),
}


def show_tables(report: UsageReport, scope: Scope) -> None:
    tabs = st.tabs(list(TABLES), key="by", bind="query-params")
    for tab, (heading, table) in zip(tabs, TABLES.items(), strict=True):
        if tab.open:
            with tab:
                _show_table(heading, table, list(table.rows(report, scope)))


def csv_of(heading: str, rows: list[Row]) -> bytes:
    columns = (*TABLES[heading].columns, *_GAPS)
    return to_csv(
        [heading.lower(), *(column.csv_name for column in columns)],
        ([row.name, *(column.value(row.figures) for column in columns)] for row in rows),
    )


def _show_table(heading: str, table: Table, rows: list[Row]) -> None:
    if not rows:
        st.caption(f"No {heading.lower()} took part in these runs.")
        return
    values = {each.label: [each.value(row.figures) for row in rows] for each in table.columns}
    frame = pd.DataFrame(values, dtype=float)
    frame.insert(0, heading, [visible(row.name) for row in rows])
    frame.insert(1, "Open", [row.runs.url for row in rows])
    if any(notes := [_note(row.figures) for row in rows]):
        frame["Note"] = notes
    st.dataframe(
        frame.style.format({column.label: column.words for column in table.columns}, na_rep="—"),
        hide_index=True,
        placeholder="—",
        column_config={
            heading: st.column_config.TextColumn(pinned=True),
            "Open": st.column_config.LinkColumn("", display_text="Runs", width=55),
        },
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(table.caption)
        st.download_button(
            "Download CSV",
            csv_of(heading, rows),
            f"usage-by-{heading.lower()}.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
        )


def _note(figures: Figures) -> str:
    counts = {
        f"tokens {formats.NOT_REPORTED}": figures.usage.unreported,
        "no price": figures.usage.unpriced,
        "scripted": figures.scripted,
    }
    return ", ".join(
        words if number == figures.model_calls else f"{words} for {number:,}"
        for words, number in counts.items()
        if number
    )
