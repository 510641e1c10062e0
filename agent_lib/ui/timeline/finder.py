"""The list of runs. Its filters live in the URL, so that other pages can link to a search."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, get_args

import streamlit as st

from agent_lib.api.traces import RunFilter
from agent_lib.records import formats
from agent_lib.records.errors import InvalidInput, NotFound
from agent_lib.records.runs import Origin, Run, RunStatus
from agent_lib.records.wording import excerpt
from agent_lib.ui import links, shell
from agent_lib.ui.palette import STATUS_LOOKS
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import address

ALL_RUNS = links.Link("timeline", {"page": "1"})

_EXACT = ("thread", "agent", "model", "status", "tool", "middleware", "origin")
_FILTERS = (*_EXACT, "from", "to", "q")
_PAGE_RUNS = 20


def wanted() -> bool:
    return any(name in st.query_params for name in (*_FILTERS, "page"))


def show() -> None:
    st.title("Runs", anchor=False)
    given = st.query_params
    page = int(number) if (number := given.get("page", "")[:9]).isdecimal() else 1
    page = max(page, 1)
    try:
        since, until = _day("from"), _day("to")
    except InvalidInput as error:
        st.error(plain(str(error)), icon=":material/error:")
        ALL_RUNS.show("All runs")
        return
    _show_filters()
    exact = {name: given.get(name) for name in _EXACT}
    found = RunFilter(**exact, since=since, until=until, text=given.get("q"))
    traces = shell.hookline().traces
    runs = traces.find(found, limit=_PAGE_RUNS + 1, offset=(page - 1) * _PAGE_RUNS)
    if not runs:
        st.info("No run matches. Remove a filter, or try other words.", icon=":material/search:")
    with st.container(key="timeline-runs", gap=None):
        for run in runs[:_PAGE_RUNS]:
            _show_run(run)
    if page > 1 or len(runs) > _PAGE_RUNS:
        with st.container(horizontal=True):
            st.button("Newer", disabled=page == 1, on_click=_turn, args=(page - 1,))
            st.button("Older", disabled=len(runs) <= _PAGE_RUNS, on_click=_turn, args=(page + 1,))
    follow([run.run_id for run in runs if run.status in ("running", "paused")])


def follow(open_runs: Sequence[str] = ()) -> None:
    """Redraw the page when a run begins, or when one of these changes its status."""
    hookline = shell.hookline()

    def look() -> list[str]:
        newest = [run.run_id + run.status for run in hookline.traces.find(limit=1)]
        return newest + [hookline.runs.get(run_id).status for run_id in open_runs]

    shown = look()

    @st.fragment(run_every=3)
    def watch() -> None:
        try:
            changed = look() != shown
        except NotFound:
            changed = True
        if changed:
            st.rerun()

    watch()


def _show_filters() -> None:
    traces = shell.hookline().traces
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        _bound(
            st.text_input,
            "q",
            "Search",
            value=st.query_params.get("q", ""),
            placeholder="Words of a question or answer, or an id",
            icon=":material/search:",
        )
        _choice("agent", traces.names("agent"))
        _choice("model", traces.names("model"))
        _choice("status", get_args(RunStatus))
        with st.popover("More", icon=":material/filter_list:"):
            _bound(st.date_input, "from", "From", value=_day("from"), format="YYYY-MM-DD")
            _bound(st.date_input, "to", "To", value=_day("to"), format="YYYY-MM-DD")
            _choice("origin", get_args(Origin), width="stretch")
            _choice("tool", traces.names("tool"), width="stretch")
            _choice("middleware", traces.names("middleware"), width="stretch")
            _bound(st.text_input, "thread", "Thread", value=st.query_params.get("thread", ""))
    tucked = ("from", "to", "origin", "tool", "middleware", "thread")
    if active := [name for name in tucked if st.query_params.get(name)]:
        with st.container(horizontal=True, gap="xsmall"):
            for name in active:
                label = plain(f"{name}: {excerpt(st.query_params[name], 40)}")
                st.button(label, icon=":material/close:", size="small", on_click=_set, args=(name,))


def _choice(name: str, known: Sequence[str], width: int | str = 150) -> None:
    current = st.query_params.get(name)
    options = [*known, current] if current and current not in known else list(known)
    _bound(
        st.selectbox,
        name,
        name.title(),
        options=options,
        index=options.index(current) if current else None,
        placeholder="Any",
        width=width,
    )


def _bound(widget: Callable[..., Any], name: str, label: str, **options: Any) -> None:
    # Streamlit's own binding drops a value that is not among the options, and with it the filter.
    key = f"timeline-filter-{name}-{st.query_params.get(name)}"
    widget(label, key=key, on_change=lambda: _set(name, st.session_state[key]), **options)


def _set(name: str, value: object = None) -> None:
    address.change({name: value, "page": 1})


def _turn(page: int) -> None:
    address.change({"page": page})


def _day(name: str) -> date | None:
    if not (text := st.query_params.get(name)):
        return None
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InvalidInput(
            f"The address has {name}={excerpt(text, 40)}, which is not a date like 2026-03-31."
        ) from None


def _show_run(run: Run) -> None:
    facts = [formats.age(run.started_at), run.agent]
    if run.model:
        facts += [run.model, formats.usage_summary(run.usage)]
    if run.status != "running":
        facts.append(formats.duration(run.seconds))
    tags = [*dict.fromkeys(badge.kind for badge in run.badges), *["partial"] * run.partial]
    marks = [f":gray-badge[{tag}]" for tag in (*tags, run.origin) if tag != "chat"]
    outcome = excerpt(run.error or run.answer or "", 70)
    with st.container(gap=None, key=f"timeline-run-{run.run_id}"):
        links.timeline(run.run_id).show(
            f"**{plain(excerpt(run.prompt, 80) or 'No text')}** &nbsp;:gray[{plain(outcome)}]",
            icon=None,
            width="stretch",
        )
        details = f":small[:gray[{plain(' · '.join(facts))}]]"
        st.markdown(" ".join(["&nbsp;", STATUS_LOOKS[run.status].badge, details, *marks]))
