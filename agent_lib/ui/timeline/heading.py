"""The top of a run's page: what was asked, how it ended, and where to go from here."""

from collections.abc import Sequence

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.findings import Finding
from agent_lib.records.runs import Run
from agent_lib.records.wording import excerpt
from agent_lib.ui import links, shell
from agent_lib.ui.palette import STATUS_LOOKS
from agent_lib.ui.text import plain
from agent_lib.ui.timeline.finder import ALL_RUNS
from agent_lib.ui.timeline.reading import Reading


def show(reading: Reading) -> None:
    run = reading.run
    with st.container(gap="xsmall"):
        _show_links(run)
        st.subheader(plain(excerpt(run.prompt, 110) or "Run"), anchor=False)
        st.markdown(f"{_facts(run)} {_flag(reading.findings)}")
    if run.error:
        st.error(plain(excerpt(run.error, 600)), icon=":material/error:")
    if run.approvals:
        waiting = formats.count(len(run.approvals), "decision")
        links.approvals(run.approvals[0].id).show(f":orange[**Waiting for {waiting}**]")
    if run.partial:
        st.info(
            "**Partial timeline.** The graph was built by hand or before `instrument()`, so "
            "hooks may be missing. Model and tool calls are all here.",
            icon=":material/visibility_off:",
        )


def _show_links(run: Run) -> None:
    hookline = shell.hookline()
    with st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", key="timeline-links"
    ):
        ALL_RUNS.show("Find a run", icon=":material/search:")
        if run.parent_run_id:
            links.timeline(run.parent_run_id).show("Earlier turn", icon=":material/chevron_left:")
        if later := hookline.traces.next_turn(run.run_id):
            links.timeline(later).show("Later turn", icon=":material/chevron_right:")
        st.space("stretch")
        if run.origin == "chat":
            links.chat(run.thread_id).show("Open thread")
            links.compare(run.run_id).show("Compare", help="Run this turn again, changed")
        st.download_button(
            "JSON",
            lambda: hookline.exports.run_json(run.run_id),
            file_name=f"run-{run.run_id}.json",
            mime="application/json",
            on_click="ignore",
            icon=":material/download:",
            type="tertiary",
            help="The whole trace, with what each model attempt received",
        )


def _flag(findings: Sequence[Finding]) -> str:
    if not findings:
        return ""
    tint = "red" if any(finding.severity == "error" for finding in findings) else "orange"
    return f":{tint}-badge[:material/rule: {formats.count(len(findings), 'finding')}]"


def _facts(run: Run) -> str:
    facts = [run.agent + (f" (version {run.code_version})" if run.code_version else "")]
    if run.model:
        facts += [run.model, formats.usage_summary(run.usage)]
    if run.status != "running":
        facts.append(formats.duration(run.seconds))
    facts.append(formats.moment(run.started_at))
    origin = "" if run.origin == "chat" else f":gray-badge[{run.origin}]"
    return f"{STATUS_LOOKS[run.status].badge} {origin} :small[:gray[{plain(' · '.join(facts))}]]"
