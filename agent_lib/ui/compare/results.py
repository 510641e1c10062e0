"""A comparison's page: its heading, its progress while it runs, and its results."""

import json
from collections.abc import Callable

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.comparisons import Comparison, Score
from agent_lib.records.wording import excerpt
from agent_lib.ui import links, shell
from agent_lib.ui.compare import answers, charts, hooks, saved, scoreboard
from agent_lib.ui.palette import STATUS_LOOKS
from agent_lib.ui.text import plain


def show(comparison: Comparison) -> None:
    _heading(comparison)
    if comparison.status == "running":
        # Drawing takes time from the runs, and in a long comparison nobody reads each token.
        single = comparison.runs == len(comparison.contenders)
        st.fragment(_progress, run_every=0.4 if single else 1)(comparison.id)
        if not single:
            _scores_so_far(comparison.id)
        return
    if comparison.error:
        st.error(plain(comparison.error), icon=":material/error:")
    if not comparison.done:
        st.info("No run finished, so there are no results.")
        return
    scores = _scores(comparison.id, comparison.done)
    scoreboard.findings(scores)
    scoreboard.table(comparison, scores)
    scoreboard.cautions(comparison, scores)
    _details(comparison, scores)


@st.cache_resource(max_entries=8, show_spinner=False)
def _scores(comparison_id: str, done: int) -> list[Score]:
    return shell.hookline().comparisons.scores(comparison_id)


def _heading(comparison: Comparison) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        more = f" and {comparison.prompts - 1:,} more" * (comparison.prompts > 1)
        st.header(f"{plain(excerpt(comparison.title, 40))} :gray[{more} ]", anchor=False)
        links.compare().show("New", icon=":material/add:")
        saved.show()
        _menu(comparison)
    parts = [
        STATUS_LOOKS[comparison.status].badge,
        f"{plain(comparison.agent)} · {formats.count(comparison.runs, 'run')} · "
        + formats.age(comparison.created_at),
        ":gray-badge[:material/smart_toy: Scripted models]" * comparison.scripted,
        *(f":orange-badge[:material/bolt: Injected] {plain(f.label)}" for f in comparison.faults),
    ]
    if comparison.emulator:
        parts.append(f":violet-badge[Emulated] tools, by {plain(comparison.emulator)}")
    if comparison.source_run_id:
        parts.append(f"[The past turn]({links.timeline(comparison.source_run_id).url})")
    st.markdown(" &nbsp; ".join(filter(None, parts)))


def _menu(comparison: Comparison) -> None:
    comparisons = shell.hookline().comparisons
    exports: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "CSV": ("text/csv", lambda: comparisons.report(comparison.id).as_csv()),
        "JSON": (
            "application/json",
            lambda: json.dumps(comparisons.report(comparison.id).as_json(), default=str),
        ),
    }
    with st.popover("Export", icon=":material/download:"):
        for kind, (mime, make) in exports.items():
            name = f"comparison-{comparison.id}.{kind.lower()}"
            st.download_button(kind, make, name, mime, on_click="ignore", width="stretch")
    with st.popover("Delete", icon=":material/delete:"):
        if st.button("Delete it and its runs", type="primary"):
            comparisons.delete(comparison.id)
            links.compare().open()


def _progress(comparison_id: str) -> None:
    comparisons = shell.hookline().comparisons
    comparison = comparisons.get(comparison_id)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(
            comparison.done / comparison.runs, f"{comparison.done:,} of {comparison.runs:,} runs"
        )
        if st.button("Stop", icon=":material/stop_circle:"):
            comparison = comparisons.stop(comparison_id)
    if comparison.status != "running":
        st.rerun()
    answers.live(comparison)


@st.fragment(run_every=3)
def _scores_so_far(comparison_id: str) -> None:
    comparison = shell.hookline().comparisons.get(comparison_id)
    if comparison.done:
        st.subheader("So far", anchor=False)
        scoreboard.table(comparison, _scores(comparison_id, comparison.done))


@st.fragment
def _details(comparison: Comparison, scores: list[Score]) -> None:
    names = "Answers and attempts", "Charts", "Where the hooks part"
    tabs = st.tabs(names, key="compare-view", on_change="rerun")
    if tabs[1].open:
        with tabs[1]:
            charts.show(scores)
        return
    with tabs[2] if tabs[2].open else tabs[0]:
        trials = answers.choose(comparison)
        (hooks.show if tabs[2].open else answers.show)(comparison, trials)
