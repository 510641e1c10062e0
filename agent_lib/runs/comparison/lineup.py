"""From a plan to the agents that will run it. Whatever is wrong is refused before any run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
)

from agent_lib.agents import variants
from agent_lib.agents.agent import Agent
from agent_lib.agents.registry import Registry
from agent_lib.agents.variants import is_scripted
from agent_lib.records.comparisons import Choices, Contender, Fault, Plan
from agent_lib.records.errors import InvalidInput
from agent_lib.runs.comparison.models import (
    find_model,
    id_of,
    label_of,
    models_in,
    name_of,
)
from agent_lib.runs.comparison.tools import contained_tools, obstacle
from agent_lib.tracing.blueprint import Middleware, hooks_of

_LIBRARIES = ("langchain", "deepagents", "agent_lib")
_DECORATORS = "langchain.agents.middleware.types"


@dataclass(frozen=True)
class Lineup:
    agents: tuple[Agent, ...]
    """One for each contender."""
    faults: tuple[Fault, ...]
    """With each model under the name that `name_of` gives it."""
    emulator: Any

    @property
    def chains(self) -> tuple[str, ...]:
        return tuple(map(_chain, self.agents))

    @property
    def scripted(self) -> bool:
        return any(is_scripted(model) for agent in self.agents for model in models_in(agent))

    @property
    def contained(self) -> list[str]:
        """The names of the tools that run because they reach nothing outside the run."""
        blueprints = (blueprint for agent in self.agents for blueprint in agent.blueprints)
        return sorted({tool.name for each in blueprints for tool, _ in contained_tools(each)})


def choices_for(agent: Agent, registry: Registry) -> Choices:
    stack = variants.blueprint_for(agent).middleware
    own = tuple(dict.fromkeys(map(name_of, models_in(agent))))
    return Choices(
        models=tuple(dict.fromkeys([*own, *registry.models.names()])),
        own_models=own,
        middleware=tuple(each.name for each in stack),
        has_previous=registry.previous(agent.name) is not None,
    )


def line_up(agent: Agent, plan: Plan, registry: Registry, read_only: Sequence[str]) -> Lineup:
    agents = tuple(_build(agent, contender, registry) for contender in plan.contenders)
    for blueprint in (blueprint for each in agents for blueprint in each.blueprints):
        if reason := obstacle(blueprint, read_only):
            raise InvalidInput(reason)
    faults = tuple(aimed for fault in plan.faults for aimed in _aim(fault, agents))
    emulator = find_model(plan.emulator, agent, registry.models) if plan.emulator else None
    return Lineup(agents, faults, emulator)


def _build(agent: Agent, contender: Contender, registry: Registry) -> Agent:
    current = variants.blueprint_for(agent).middleware
    base = registry.previous(agent.name) if contender.previous else agent
    if base is None:
        raise InvalidInput(
            f"{agent.name} has no previous version. It gets one when you save it on the Agents "
            "page, or edit its file while the dashboard is running."
        )
    if contender == Contender():
        return base
    stack = list(variants.blueprint_for(base).middleware)
    own = [*current, *stack] if contender.previous else current
    if contender.without:
        stack = variants.without(stack, contender.without)
    models = [find_model(name, agent, registry.models) for name in contender.models]
    if len(models) == 1:
        stack = variants.under(models[0], stack)
    stack = variants.with_chain(stack, models[1:], contender.retry)
    stack = variants.keeping_private(stack, list({each.name: each for each in own[::-1]}.values()))
    changes = {"model": models[0]} if models else {}
    built = variants.rebuilt(base, f"{base.version} {contender.name}", middleware=stack, **changes)
    return replace(built, scripted=is_scripted(models[0])) if models else built


def _aim(fault: Fault, agents: Sequence[Agent]) -> list[Fault]:
    models = [model for agent in agents for model in models_in(agent)]
    names = list(dict.fromkeys(map(name_of, models)))
    if fault.model in names:
        return [fault]
    wanted = fault.model.casefold(), id_of(fault.model).casefold()
    alike = (m for m in models if label_of(m).casefold() in wanted or id_of(m).casefold() in wanted)
    if meant := dict.fromkeys(map(name_of, alike)):
        return [replace(fault, model=name) for name in meant]
    stacks = (blueprint.middleware for agent in agents for blueprint in agent.blueprints)
    if any(_may_route(each) for stack in stacks for each in stack):
        return [fault]
    raise InvalidInput(
        f"No contender uses a model named {fault.model!r}, so its fault would never fire. "
        f"They use: {', '.join(names)}."
    )


def _may_route(middleware: Middleware) -> bool:
    """Whether it may choose a model that `models_in` cannot see."""
    module = type(middleware).__module__
    unknown = (
        module == _DECORATORS or not module.startswith(_LIBRARIES) or "Router" in middleware.name
    )
    return unknown and "wrap_model_call" in hooks_of(middleware)


def _chain(agent: Agent) -> str:
    blueprint = variants.blueprint_for(agent)
    models, retries = [blueprint.arguments["model"]], ""
    for each in blueprint.middleware:
        if isinstance(each, ModelFallbackMiddleware):
            models += each.models
        elif isinstance(each, ModelRetryMiddleware):
            retries = f", retry ×{each.max_retries}"
    return " → ".join(map(label_of, models)) + retries
