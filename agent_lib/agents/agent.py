"""One version of an agent, ready to run."""

from dataclasses import dataclass
from typing import Any, Literal

from agent_lib.records.findings import Finding
from agent_lib.tracing.blueprint import Blueprint, Graph, blueprint_of

Mode = Literal["sync", "async"]


@dataclass(frozen=True)
class Suggestion:
    """A prompt offered on an empty thread."""

    label: str
    prompt: str


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    """Stored with threads and runs. It identifies the agent but is never imported."""
    version: str
    """A hash of the definition, the same in every process."""
    graph: Graph
    mode: Mode = "sync"
    blueprints: tuple[Blueprint, ...] = ()
    """Every `create_agent` call made while loading: the agent's own and its subagents'."""
    description: str = ""
    scripted: bool = False
    suggestions: tuple[Suggestion, ...] = ()
    context: dict[str, Any] | None = None
    """The context of a thread that was given none."""
    findings: tuple[Finding, ...] = ()
    """What its spec asked for and did not get, which the graph cannot show."""

    @property
    def blueprint(self) -> Blueprint | None:
        return blueprint_of(self.graph)
