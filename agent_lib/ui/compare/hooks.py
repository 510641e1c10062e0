"""Two runs' hooks, lined up, with the place where they first part."""

from collections.abc import Sequence

import streamlit as st

from agent_lib.records.comparisons import Comparison, Trial
from agent_lib.records.wording import excerpt
from agent_lib.runs.comparison.alignment import Step, align, first_parting
from agent_lib.ui import links, shell
from agent_lib.ui.text import plain

_BEFORE, _MOST_ROWS = 20, 120


def show(comparison: Comparison, trials: Sequence[Trial]) -> None:
    run_ids = {
        f"{trial.contender + 1}. {comparison.contenders[trial.contender].label}": trial.run_id
        for trial in trials
    }
    if len(run_ids) < 2:
        st.info("Fewer than two contenders ran this prompt.")
        return
    with st.container(horizontal=True):
        left = st.selectbox("Left", run_ids)
        right = st.selectbox("Right", [name for name in run_ids if name != left])
    pairs = align(*(shell.hookline().traces.get(run_ids[name]).spans for name in (left, right)))
    parting = first_parting(pairs)
    if parting is None:
        st.success("The two runs took the same steps, with the same effects.")
    else:
        steps = dict.fromkeys(s.title for s in (pairs[parting].left, pairs[parting].right) if s)
        st.markdown(f"They first part at step {parting + 1}: **{plain(' / '.join(steps))}**")
    start = max((parting or 0) - _BEFORE, 0) if len(pairs) > _MOST_ROWS else 0
    rows = [
        {
            "Step": f"{at + 1}\xa0{_mark(at == parting, pair.same)}",
            plain(left): _cell(pair.left, run_ids[left], pair.same),
            plain(right): _cell(pair.right, run_ids[right], pair.same),
        }
        for at, pair in list(enumerate(pairs))[start : start + _MOST_ROWS]
    ]
    st.table(rows, border="horizontal", hide_index=True, alt="The two runs' steps, lined up")
    if len(rows) < len(pairs):
        st.caption(f"Steps {start + 1:,} to {start + len(rows):,} of {len(pairs):,}.")


def _mark(first: bool, same: bool) -> str:
    return ":red-badge[first parting]" if first else "" if same else ":orange-badge[differs]"


def _cell(step: Step | None, run_id: str, same: bool) -> str:
    if step is None:
        return ":gray[—]"
    title, effect = plain(step.title), step.effect and f"· {plain(excerpt(step.effect, 160))}"
    indent = "\u2003" * step.depth
    if same:
        return f":gray[{indent}{title} {effect} ]"
    return f"{indent}[{title}]({links.timeline(run_id, step.span_id).url}) {effect}"
