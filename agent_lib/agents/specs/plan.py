"""Checking a spec against the configuration, and turning it into a recipe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from pydantic import create_model

from agent_lib.agents.catalogue import Entry, place_for
from agent_lib.agents.catalogue.entry import Problem
from agent_lib.agents.catalogue.safety import HumanInTheLoop, Pii
from agent_lib.agents.catalogue.scope import NEED_APPROVAL, Scope
from agent_lib.agents.middleware import McpTools, ValidateResponse
from agent_lib.agents.models import Models
from agent_lib.agents.recipe import Call, Source, build
from agent_lib.agents.settings import Settings
from agent_lib.agents.specs.spec import AgentSpec, Response
from agent_lib.records.errors import InvalidInput
from agent_lib.records.findings import Finding

_STRATEGIES: dict[str, Any] = {
    "auto": AutoStrategy,
    "tool": ToolStrategy,
    "provider": ProviderStrategy,
}


@dataclass(frozen=True)
class Plan:
    recipe: Call
    """The `create_agent` call."""
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]


class Planner:
    def __init__(self, settings: Settings, models: Models) -> None:
        self._settings, self._models = settings, models
        self._servers: dict[str, McpTools] = {}

    def scope(self, spec: AgentSpec, where: str = "") -> Scope:
        """What the spec's entries may refer to. `where` starts each error's path."""
        scope = Scope(
            self._settings,
            self._models,
            model=spec.model or self._models.default,
            pinned=spec.model is not None,
            entries=list(spec.middleware),
            context=list(spec.context),
            servers=self._servers,
        )
        with _located(where):
            scope.check(spec)
        scope.tools = {name: name in NEED_APPROVAL for name in spec.tools}
        scope.state = ["profile"] * bool({"get_profile", "update_profile"} & set(spec.tools))
        for number, entry in enumerate(spec.middleware, 1):
            with _located(where, number):
                if missing := entry.missing_extra():
                    raise Problem("type", missing)
                scope.check(entry, but="tools")
                added = entry.added_tools(scope)
                if twice := sorted(added.keys() & scope.tools.keys()):
                    raise Problem(
                        "type", f"it adds {', '.join(twice)}, which the agent already has"
                    )
            scope.tools |= added
            scope.state += entry.added_state()
        for entry in spec.middleware:
            scope.tools |= {name: True for name in entry.gated_tools() if name in scope.tools}
        return scope

    def plan(self, spec: AgentSpec, where: str = "") -> Plan:
        scope = self.scope(spec, where)
        numbered = list(enumerate(spec.middleware, 1))
        if unguarded := _unguarded(scope):
            place = place_for("human_in_the_loop", [entry.type for entry in spec.middleware])
            numbered.insert(place, (0, HumanInTheLoop()))
            scope.entries = [entry for _, entry in numbered]
            scope.notes.append(f"Approval is added, since {', '.join(unguarded)} must have it.")
        stack = _stack(numbered, scope, where)
        response_format = None
        if response := spec.response_format:
            with _located(where):
                strategy = _STRATEGIES.get(_strategy(response, scope))
            # Last, so that every other middleware sees only a response that has been checked.
            stack.append(Call(ValidateResponse, response.shape, retries=response.retries))
            response_format = Call(strategy, response.shape) if strategy else None
        fields = {name: (type(value), value) for name, value in spec.context.items()}
        recipe = scope.agent(
            None,
            list(dict.fromkeys(spec.tools)),
            system_prompt=spec.system_prompt,
            middleware=stack,
            response_format=response_format,
            context_schema=Call(create_model, "Context", __config__={"extra": "forbid"}, **fields),
        )
        return Plan(recipe, tuple(scope.notes), tuple(scope.findings))


def _strategy(response: Response, scope: Scope) -> str:
    if response.shape["title"] in scope.tools:
        raise Problem("response_format.schema.title", "a tool has that name")
    redacts = any(isinstance(entry, Pii) and entry.apply_to_output for entry in scope.entries)
    if not redacts or response.strategy in ("provider", "prompt"):
        return response.strategy
    reason = "PII middleware does not redact an answer that is given as a tool call"
    if response.strategy == "tool":
        raise Problem("response_format.strategy", f"{reason}. Use provider or prompt")
    scope.notes.append(f"The prompt strategy is used, since {reason}.")
    return "prompt"


def _unguarded(scope: Scope) -> list[str]:
    """The tools that need approval, if the spec has nothing that asks for it."""
    if any(isinstance(entry, HumanInTheLoop) for entry in scope.entries):
        return []
    delegated = (name for entry in scope.entries for name in entry.subagent_tools())
    own = (name for name, gated in scope.tools.items() if gated)
    return list(dict.fromkeys([*own, *filter(scope.needs_approval, delegated)]))


def _stack(numbered: list[tuple[int, Entry]], scope: Scope, where: str) -> list[Call | Source]:
    stack: dict[str, Call | Source] = {}
    for number, entry in numbered:
        with _located(where, number):
            scope.check(entry)
            if recipe := entry.recipe(scope):
                # LangChain tells middleware apart by name, which only an instance knows.
                name = build(recipe).name
                if name in stack:
                    raise Problem("type", f"{name} is in the list already, and may be only once")
                stack[name] = recipe
    return list(stack.values())


@contextmanager
def _located(where: str, number: int = 0) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        path = filter(None, (where, number and f"middleware[{number}]", f"{problem}."))
        raise InvalidInput(".".join(map(str, path))) from None
