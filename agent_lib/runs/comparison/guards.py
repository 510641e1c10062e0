"""The guards of one contender's run."""

from collections.abc import Sequence
from typing import Any

from langchain_core.tools import BaseTool

from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.comparisons import TOOL_GUARDS, ToolSource
from agent_lib.runs.comparison import tools
from agent_lib.runs.comparison.faults import Injector
from agent_lib.runs.comparison.overlays import Overlays
from agent_lib.runs.execution import Execution
from agent_lib.runs.failures import Refused
from agent_lib.runs.guards import Guards
from agent_lib.tracing.blueprint import Blueprint
from agent_lib.tracing.policy import Invocation, Substitute


class ContenderGuards(Guards):
    def __init__(
        self,
        execution: Execution,
        injector: Injector,
        recorded: tools.RecordedResults,
        read_only: Sequence[str],
        emulator: Any,
    ) -> None:
        super().__init__(execution)
        self.injector = injector
        self.overlays = Overlays()
        self._recorded = recorded
        self._read_only = read_only
        self._emulator = emulator
        self._contained: dict[int, tuple[BaseTool, tools.MayRun | None]] = {}

    def admit(self, blueprint: Blueprint) -> None:
        """Look at each agent as it starts, since a subagent may be built only then."""
        if reason := tools.obstacle(blueprint, self._read_only):
            raise self.execution.halt(Refused("agent", reason))
        # Holding each tool keeps its id from passing to another.
        self._contained.update((id(each[0]), each) for each in tools.contained_tools(blueprint))

    def answer(self, approvals: Sequence[Approval]) -> Sequence[Decision]:
        for approval in approvals:
            if approval.kind != "tool":
                raise Refused(
                    "agent",
                    f"The agent paused at a {approval.kind}, and in a comparison an interrupt "
                    "that is not a tool approval ends the run.",
                )
        decisions = [_letting_through(approval) for approval in approvals]
        names = ", ".join(dict.fromkeys(str(approval.tool) for approval in approvals))
        self.execution.recorder.guard("Approval skipped", f"asked nobody about {names}")
        return decisions

    def before_tool(self, invocation: Invocation) -> Substitute | None:
        self.execution.check()
        tool = invocation.tool
        contained, may_run = self._contained.get(id(tool), (None, None))
        if contained is tool and may_run is None:
            # A recorded result would leave out what the call does to the state.
            return super().before_tool(invocation)
        stored_args = self.execution.packer.scrubber.value(invocation.args, pii=False)
        if recorded := self._recorded.take(invocation, stored_args):
            self._note("recorded", f"gave {tool.name} its result from the recorded turn")
            return recorded
        if tool.name in self._read_only or (may_run and may_run(invocation.args)):
            return super().before_tool(invocation)
        why = "it is not in read_only_tools"
        if self._emulator is not None:
            try:
                made_up = tools.emulated(invocation, self._emulator)
            except Exception as error:
                why += f", and the emulator failed with {type(error).__name__}"
            else:
                self._note("emulated", f"had a model make up the result of {tool.name}")
                return made_up
        self._note("not executed", f"withheld {tool.name}: {why}")
        return tools.answered(invocation, tools.NOT_EXECUTED.format(tool=tool.name))

    def _note(self, source: ToolSource, summary: str) -> None:
        self.execution.recorder.guard(TOOL_GUARDS[source], summary)


def _letting_through(approval: Approval) -> Decision:
    """The call goes on to `before_tool`, unless no person could have let it run as it is."""
    if "approve" in approval.allowed_decisions:
        return Decision("approve")
    if "edit" in approval.allowed_decisions:
        return Decision("edit", approval.args)
    text = tools.NOT_EXECUTED.format(tool=approval.tool)
    return Decision("respond" if "respond" in approval.allowed_decisions else "reject", None, text)
