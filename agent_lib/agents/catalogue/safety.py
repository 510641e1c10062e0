"""Entries that guard what goes in, what comes out and what runs."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware
from pydantic import Field, model_validator

from agent_lib.agents.catalogue.entry import OR_JSON_TEXT, Choice, Entry, InheritedTools, Text
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.middleware import InputGuard, OutputFilter, PiiDetector, ToolAudit
from agent_lib.agents.middleware.pii import DETECTORS
from agent_lib.agents.recipe import Call

Decisions = Annotated[list[Literal["approve", "edit", "reject", "respond"]], Field(min_length=1)]
Phrases = Annotated[
    list[Text],
    Field(min_length=1, description="Matched in any letter case, but not inside a longer word."),
]


class HumanInTheLoop(Entry):
    """Pauses before a tool runs, until someone approves, edits, rejects or answers the call."""

    title = "Human in the loop"
    type: str = "human_in_the_loop"
    tools: InheritedTools = Field(default=[])
    """Tools that write or delete files are always included."""
    allowed_decisions: Decisions = Field(default=["approve", "edit", "reject", "respond"])
    """What a reviewer may do."""
    decisions_by_tool: Annotated[
        dict[str, Decisions], Choice("tools", inherited=True), OR_JSON_TEXT
    ] = Field(default={})
    """Other decisions for some tools, such as `{"delete_file": ["approve", "reject"]}`."""
    description_prefix: str = "Tool execution requires approval"
    """The first line of each request for approval."""
    interrupt_mode: Literal["batched", "per_call"] = "batched"
    """With `per_call`, a reply's other tool calls run without waiting."""

    def recipe(self, scope: Scope) -> Call:
        return self._over([name for name, gated in scope.tools.items() if gated])

    def gated_tools(self) -> list[str]:
        return [*self.tools, *self.decisions_by_tool]

    def for_subagent(self, scope: Scope, tools: list[str]) -> Call | None:
        gated = [name for name in tools if scope.needs_approval(name)]
        return self._over(gated) if gated else None

    def _over(self, tools: list[str]) -> Call:
        rules = {
            name: {"allowed_decisions": self.decisions_by_tool.get(name, self.allowed_decisions)}
            for name in tools
        }
        options = self.options("tools", "allowed_decisions", "decisions_by_tool")
        return Call(HumanInTheLoopMiddleware, interrupt_on=rules, **options)


class Pii(Entry):
    """Finds one type of personal data, and redacts, masks, hashes or blocks it."""

    title = "PII"
    type: str = "pii"
    pii_type: Annotated[str, Field(pattern=r"^[\w-]+$", examples=list(DETECTORS))] = "email"
    """`email`, `credit_card`, `ip`, `mac_address`, `url`, or a name for your own pattern."""
    pattern: str | None = None
    r"""A regular expression. `\b`, `\d` and `\w` are ASCII, so it matches beside Chinese text."""
    strategy: Literal["redact", "mask", "hash", "block"] = "redact"
    """`block` fails the run."""
    apply_to_input: bool = True
    """Check the user's messages."""
    apply_to_output: bool = False
    """Check the model's text, which is then not streamed."""
    apply_to_tool_results: bool = False
    """Check what tools return."""

    @model_validator(mode="after")
    def _can_find_something(self) -> Self:
        if self.pattern is None and self.pii_type not in DETECTORS:
            raise ValueError(
                f"pii_type {self.pii_type!r} needs a pattern. "
                f"The built-in types are {', '.join(DETECTORS)}"
            )
        if not (self.apply_to_input or self.apply_to_output or self.apply_to_tool_results):
            raise ValueError("set apply_to_input, apply_to_output or apply_to_tool_results")
        try:
            if self.pattern is not None and re.fullmatch(f"(?a){self.pattern}", ""):
                raise ValueError("pattern matches empty text, so it would match everywhere")
        except re.error as error:
            raise ValueError(f"pattern is not a regular expression: {error.msg}") from None
        return self

    def recipe(self, scope: Scope) -> Call:
        detector = f"(?a){self.pattern}" if self.pattern else Call(PiiDetector, self.pii_type)
        options = self.options("pii_type", "pattern")
        return Call(PIIMiddleware, self.pii_type, detector=detector, **options)

    def for_subagent(self, scope: Scope, tools: list[str]) -> Call:
        return self.recipe(scope)


class InputGuardEntry(Entry):
    """Answers a message that holds a listed phrase itself, with no model call."""

    title = "Input guard"
    example: ClassVar[dict[str, Any]] = {"phrases": ["ignore your instructions"]}
    type: str = "input_guard"
    phrases: Phrases
    reply: Text = "I can't help with that request."
    """What the user is told."""

    def recipe(self, scope: Scope) -> Call:
        return Call(InputGuard, **self.options())


class OutputFilterEntry(Entry):
    """Replaces a reply that holds a listed phrase. Replies then arrive whole, not streamed."""

    title = "Output filter"
    example: ClassVar[dict[str, Any]] = {"phrases": ["top secret"]}
    type: str = "output_filter"
    phrases: Phrases
    reply: Text = "The answer was withheld by the output filter."
    """What the user is told."""

    def recipe(self, scope: Scope) -> Call:
        return Call(OutputFilter, **self.options())


class ToolAuditEntry(Entry):
    """Logs the latest 200 tool calls, parallel ones included, in the state key `audit_log`."""

    title = "Tool audit log"
    type: str = "tool_audit"

    def recipe(self, scope: Scope) -> Call:
        return Call(ToolAudit)

    def added_state(self) -> tuple[str, ...]:
        return ("audit_log",)
