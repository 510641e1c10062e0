"""The contenders side by side on one prompt: attempts, tool calls and answers."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from agent_lib.records import formats
from agent_lib.records.comparisons import Attempt, Comparison, ToolResult, ToolSource, Trial
from agent_lib.records.runs import Trace
from agent_lib.records.wording import excerpt
from agent_lib.runs.comparison.ladder import ladder_of, tools_of, verdict_of
from agent_lib.ui import links, shell
from agent_lib.ui.text import answer_markdown, plain, visible
from agent_lib.ui.timeline.diff import diff_html

_IN_A_ROW = 4
_MOST_STEPS = 24
_LIVE_CHARACTERS = 2000
_TINTS = {"ok": "green", "error": "red", "cut off": "orange"}
_SOURCES: dict[ToolSource, str] = {
    "ran": ":green-badge[ran]",
    "recorded": ":blue-badge[recorded result]",
    "not executed": ":orange-badge[not executed]",
    "emulated": ":violet-badge[emulated]",
}
_DIFF_STYLE = """<style>
.hl-compare-diff { white-space: pre-wrap; overflow-wrap: anywhere }
.hl-compare-diff ins { background: #16994a3d }
.hl-compare-diff del { background: #e5484d38 }
</style>"""


def choose(comparison: Comparison) -> list[Trial]:
    """The runs of the prompt and repeat that the user picks."""
    comparisons = shell.hookline().comparisons
    prompts = comparisons.prompts(comparison.id)
    if not prompts:
        return []
    labels = {n: f"{n + 1}. {'✕ ' * bad}{excerpt(text, 100)}" for n, text, bad in prompts}
    prompt = next((number for number, _, bad in prompts if bad), prompts[0][0])
    bar = st.container(horizontal=True)
    if len(prompts) > 1:
        prompt = bar.selectbox(
            "Prompt (✕ where an attempt failed)",
            labels,
            list(labels).index(prompt),
            labels.__getitem__,
            key=f"compare-prompt-{comparison.id}",
        )
    trials = comparisons.trials(comparison.id, [prompt])
    repeats = sorted({trial.repeat + 1 for trial in trials})
    repeat = bar.selectbox("Repeat", repeats, width=100) if len(repeats) > 1 else repeats[0]
    return [trial for trial in trials if trial.repeat + 1 == repeat]


def show(comparison: Comparison, trials: Sequence[Trial]) -> None:
    traces = {trial.contender: shell.hookline().traces.get(trial.run_id) for trial in trials}
    answering = [at for at, trace in traces.items() if trace.run.status == "completed"]
    base = st.segmented_control(
        "Show differences from", answering, format_func=lambda at: f"Contender {at + 1}"
    )
    if base is not None:
        st.html(_DIFF_STYLE)
    by_contender = {trial.contender: trial for trial in trials}
    for at, column in enumerate(_columns(comparison)):
        with column:
            if at not in traces:
                st.caption("The comparison ended before this run.")
                continue
            trial, trace = by_contender[at], traces[at]
            _ladder(trial.ladder)
            if base is None or base == at or at not in answering:
                _answer(trace)
            elif _as_text(traces[base]) == _as_text(trace):
                st.markdown(f":green[The same answer and tool calls as contender {base + 1}.]")
            else:
                changes = diff_html(_as_text(traces[base]), _as_text(trace))
                st.html(f'<div class="hl-compare-diff">{changes}</div>')
            _footer(comparison, trial)


def live(comparison: Comparison) -> None:
    hookline = shell.hookline()
    drafts = {draft.contender: draft for draft in hookline.comparisons.drafts(comparison.id)}
    if not drafts:
        return
    single = comparison.runs == len(comparison.contenders)
    for at, column in enumerate(_columns(comparison, "stretch" if single else 250)):
        with column:
            if (draft := drafts.get(at)) is None:
                st.caption("Waiting for its turn.")
                continue
            trace = hookline.traces.get(draft.run_id)
            if not single:
                st.caption(plain(f"Prompt {draft.prompt + 1:,}: {excerpt(trace.run.prompt, 60)}"))
            _ladder(ladder_of(trace.spans))
            if trace.run.status == "running":
                st.text(draft.text[-_LIVE_CHARACTERS:] + " ▍")
            else:
                _answer(trace)


def _columns(
    comparison: Comparison, height: int | Literal["stretch"] = "stretch"
) -> Iterator[DeltaGenerator]:
    total = len(comparison.contenders)
    across = total if total <= _IN_A_ROW else 3
    columns = [column for _ in range(0, total, across) for column in st.columns(across)]
    for at, (contender, column) in enumerate(zip(comparison.contenders, columns, strict=False)):
        card = column.container(border=True, height=height, key=f"compare-card-{at + 1}")
        card.markdown(f"**{plain(f'{at + 1}. {contender.label}')}**")
        yield card


def _ladder(ladder: Sequence[Attempt]) -> None:
    lines = []
    for attempt in ladder[:_MOST_STEPS]:
        verdict = f":{_TINTS.get(attempt.status, 'gray')}[{plain(verdict_of(attempt))}]"
        took = formats.duration(attempt.seconds) * (attempt.status != "running")
        aside = " (for a hook or tool)" * (not attempt.answering)
        lines.append(f"{plain(attempt.model)}{aside} {verdict} :gray[{took} ]")
        if attempt.waited is not None:
            by = ", then its client retried" * attempt.by_client
            lines.append(f":gray[↓ waited {formats.duration(attempt.waited)}{by}]")
    if len(ladder) > _MOST_STEPS:
        lines.append(f":gray[{len(ladder) - _MOST_STEPS:,} more are on the timeline]")
    if lines:
        st.markdown("  \n".join(f":small[{line}]" for line in lines))


def _answer(trace: Trace) -> None:
    tools = tools_of(trace.spans)
    for tool in tools[:_MOST_STEPS]:
        with st.expander(f"{plain(tool.name)} {_SOURCES[tool.source]}", icon=":material/build:"):
            st.code(visible(excerpt(_call(tool), 2000)), language=None, wrap_lines=True)
            st.text(tool.result[:2000])
    if len(tools) > _MOST_STEPS:
        st.caption(f"{len(tools) - _MOST_STEPS:,} more tool calls are on the timeline.")
    run = trace.run
    if run.error:
        st.error(plain(excerpt(run.error, 500)))
    if run.structured_response is not None:
        st.json(run.structured_response)
    elif run.answer:
        st.markdown(answer_markdown(run.answer))


def _footer(comparison: Comparison, trial: Trial) -> None:
    measures = trial.measures
    lead = f"Answered by {measures.model}" if measures.model else measures.outcome.capitalize()
    parts = [
        "Cut off" if measures.outcome == "cut off" else lead,
        formats.duration(measures.seconds),
    ]
    if measures.usage.input_tokens is not None or measures.usage.unreported:
        parts.append(formats.usage_summary(measures.usage))
    if measures.overridden_by and comparison.contenders[trial.contender].models:
        parts.append(f"{measures.overridden_by} overrode the model")
    st.caption(plain(" · ".join(parts)))
    links.timeline(trial.run_id).show("Timeline")


def _call(tool: ToolResult) -> str:
    return f"{tool.name} {json.dumps(tool.args, ensure_ascii=False, sort_keys=True, default=str)}"


def _as_text(trace: Trace) -> str:
    run = trace.run
    said = run.answer or ""
    if run.structured_response is not None:
        said = json.dumps(run.structured_response, ensure_ascii=False, indent=2)
    return "\n".join([*map(_call, tools_of(trace.spans)), said])
