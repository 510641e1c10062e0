"""Finding the traps in an agent's middleware, from its stack and from its runs."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from agent_lib.api.services import Services
from agent_lib.api.traces import Traces
from agent_lib.records.findings import Finding, distinct
from agent_lib.records.runs import Run
from agent_lib.storage import approvals, runs
from agent_lib.storage.exports import newest_runs
from agent_lib.storage.unpacking import Reader
from agent_lib.tracing.checks import Evidence, check_trace

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

RECENT_RUNS = 20


class Checks:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._traces = Traces(services)

    def of_agent(self, agent: "Agent | str") -> list[Finding]:
        """What can be read from the stack, errors first."""
        from agent_lib.agents.checks import check

        return check(self._services.registry.get(agent) if isinstance(agent, str) else agent)

    def of_run(self, run_id: str) -> list[Finding]:
        """What the trace shows, and the stack too if this process has loaded that version."""
        with self._services.db.read() as connection:
            run = runs.get(connection, run_id)
        agent = self._loaded(run)
        stack = self.of_agent(agent) if agent else []
        return distinct([*self._traced(run_id, agent), *stack])

    def of_agent_and_runs(self, agent: "Agent") -> list[Finding]:
        """The stack's findings, and the errors in the latest runs of this very version."""
        same = {"agent": agent.name, "code_version": agent.version, "origin": "chat"}
        with self._services.db.read() as connection:
            run_ids = newest_runs(connection, RECENT_RUNS, **same)
        traced = (finding for run_id in run_ids for finding in self._traced(run_id, agent))
        return distinct([*(f for f in traced if f.severity == "error"), *self.of_agent(agent)])

    def _traced(self, run_id: str, agent: "Agent | None") -> list[Finding]:
        trace = self._traces.get(run_id)
        with self._services.db.read() as connection:
            row = runs.row_of(connection, run_id)
            transcript = runs.transcript_of(row, Reader(connection, row.thread_id))
            asked = [approval.tool for approval in approvals.of_run(connection, run_id)]
        request = partial(self._traces.request, run_id)
        evidence = Evidence(trace, self._traces.outline(run_id), transcript, asked, request)
        if agent:
            from agent_lib.agents.checks import facts_of

            evidence.stack = facts_of(agent)
        return [replace(finding, run_id=run_id) for finding in check_trace(evidence)]

    def _loaded(self, run: Run) -> "Agent | None":
        # A comparison may have run the agent without some of its middleware.
        if run.origin != "chat":
            return None
        # A run on another model has that model's name after the version.
        return self._services.loaded(run.agent, run.code_version.partition(" ")[0])
