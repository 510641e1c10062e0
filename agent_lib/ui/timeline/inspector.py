"""The panel beside the run: the selected span, or else the question and its answer."""

from collections.abc import Sequence

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.findings import Finding
from agent_lib.records.spans import Span, ToolUse
from agent_lib.records.wording import excerpt
from agent_lib.tracing.account import asked_at, injected, sources_of
from agent_lib.tracing.gists import message_text
from agent_lib.ui import links, shell
from agent_lib.ui.palette import STATUS_LOOKS, span_look
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import attempts, cards, changes, steps
from agent_lib.ui.timeline.reading import Reading

_MOST_APPROVALS = 10


def show(reading: Reading) -> None:
    with st.container(border=True, key="timeline-inspector", gap="xsmall"):
        if span := reading.selected:
            _show_span(reading, span)
        else:
            _show_findings(reading, reading.findings)
            _show_run(reading)


def _show_findings(reading: Reading, findings: Sequence[Finding]) -> None:
    for number, finding in enumerate(findings):
        alert = st.error if finding.severity == "error" else st.warning
        title = f"**{finding.severity.title()}: {plain(finding.middleware)}**"
        alert(
            f"{title}\n\n{plain(finding.message)}\n\n**Fix:** {plain(finding.fix)}",
            icon=":material/rule:",
        )
        if finding.span_id and not reading.selected:
            label = ":material/subdirectory_arrow_right: See where it happened"
            steps.line(reading, finding.span_id, label, f"finding-{number}")


def _show_run(reading: Reading) -> None:
    run = reading.run
    if "span" in st.query_params:
        st.warning("This run has no such span.", icon=":material/search_off:")
    said = shell.hookline().threads.turns_to(run.run_id, limit=1)[-1].messages
    question = next((message_text(each) for each in said if each.role == "user"), run.prompt)
    shown = [cards.value("Question", question)]
    if run.answer:
        shown.append(cards.value("Answer", run.answer))
    if run.structured_response is not None:
        shown.append(cards.value("Structured response", run.structured_response))
    cards.show(*shown)
    words = st.text_input(
        "Where did these words come from?",
        key=f"timeline-words-{run.run_id}",
        placeholder="Paste a part of the answer",
        icon=":material/search:",
        persist_state="session",
    )
    if sources := sources_of(run, reading.tree, words):
        steps.show(reading, sources, "sources")
    elif words.strip():
        st.caption(
            "No hook, model or tool wrote that in this run. It may be in the question, the system "
            "prompt or an earlier turn: select a model attempt to read all that it received."
        )
    st.caption(
        "Select a line of the account or a row of a chart, to see what that hook changed or "
        "exactly what that model received."
    )


def _show_span(reading: Reading, span: Span) -> None:
    _show_title(reading, span)
    _show_findings(reading, [each for each in reading.findings if each.span_id == span.id])
    _show_ending(reading, span)
    if span.model:
        attempts.show_one(reading, span, span.model)
    elif span.tool:
        _show_tool(span.tool)
        steps.show_shapers(reading, span, "Hooks that shaped this call")
    changes.show(span)
    if span.id in reading.idle:
        st.caption("This hook changed nothing.")
    _show_repeats(reading, span)


def _show_repeats(reading: Reading, span: Span) -> None:
    """The account tells these firings in one line, and each has a diff of its own."""
    same = next((s.span_ids for s in reading.account if s.repeats and span.id in s.span_ids), ())
    if len(others := list(dict.fromkeys(same))) > 1:
        key = f"timeline-repeat-{reading.run.run_id}-{span.id}"
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("Firing", width="content")
            st.pagination(
                len(others),
                default=others.index(span.id) + 1,
                key=key,
                width="stretch",
                on_change=lambda: reading.select(others[st.session_state[key] - 1]),
            )


def _show_title(reading: Reading, span: Span) -> None:
    tree = reading.tree
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.markdown(f"#### {plain(excerpt(span.name, 80))}", anchors=False, width="stretch")
        st.button(
            "Close",
            key="timeline-close",
            icon=":material/close:",
            type="tertiary",
            on_click=reading.select,
            args=(None,),
        )
    badges = [span_look(span).badge]
    if span.status != "ok" and (span.status != "error" or tree.raised(span)):
        badges.append(STATUS_LOOKS[span.status].badge)
    facts = [f"step {span.id}"]
    if number := tree.rounds[span.id]:
        facts.append(f"round {number}")
    facts.append(formats.duration(tree.seconds(span)))
    if tree.children(span):
        facts.append(f"own time {formats.duration(tree.own_seconds(span))}")
    if span.kind != "guard" and (caller := tree.caller(span)):
        facts.append(f"inside {excerpt(caller.name, 40)}")
    st.markdown(f"{' '.join(badges)} :small[:gray[{plain(' · '.join(facts))}]]")


def _show_ending(reading: Reading, span: Span) -> None:
    tree = reading.tree
    if injected(reading.run, span):
        st.warning("A comparison injected this fault on purpose.", icon=":material/science:")
    elif span.kind == "guard":
        st.caption("Hookline stepped in here. This is none of the agent's middleware.")
    if span.error and tree.raised(span):
        cards.show(cards.value("Error", span.error, "error"))
    elif span.error:
        source = tree.error_source(span)
        label = f"Passed on an error that began in **{plain(excerpt(source.name, 60))}**"
        steps.line(reading, source.id, f":material/subdirectory_arrow_right: {label}", "source")
    elif span.status == "paused":
        st.caption("The run paused here for a person. After the decision, this fires again.")
        for approval in asked_at(span, reading.asked)[:_MOST_APPROVALS]:
            verdict = approval.verdict
            state = f"{verdict.decision}, by {verdict.by}" if verdict else "waiting"
            cards.show(cards.value(f"{approval.tool or approval.kind} · {state}", approval.args))
            links.approvals(approval.id).show("Open the approval")


def _show_tool(use: ToolUse) -> None:
    cards.show(cards.value("Ran with" if use.executed else "Not run. Called with", use.args))
    if use.result and not use.result.failed:
        st.markdown("**Returned**")
        cards.show(cards.message(use.result))
