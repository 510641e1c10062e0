"""The same agent, built again with another model or other middleware."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from langchain import agents
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRefusalMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
)

from agent_lib.agents.agent import Agent
from agent_lib.agents.models import Models
from agent_lib.records.comparisons import Retry
from agent_lib.records.errors import InvalidInput
from agent_lib.records.spans import HOOKS
from agent_lib.records.usage import MODEL_SCRIPTED
from agent_lib.tracing.blueprint import Blueprint, Middleware, blueprints_in

ON_MODEL = " on "
"""Joins a version and a model's name into the version of the agent on that model."""

Stack = list[Middleware]


def blueprint_for(agent: Agent) -> Blueprint:
    if agent.blueprint is None:
        raise InvalidInput(
            f"{agent.name} is only partly recorded: it was built by hand, or before Hookline was "
            "loaded, so it cannot be built again with another model or other middleware. "
            "Load an agent that create_agent made."
        )
    return agent.blueprint


def rebuilt(agent: Agent, version: str, **changes: Any) -> Agent:
    """`changes` replace arguments of the `create_agent` call that made the agent."""
    old = blueprint_for(agent)
    graph = agents.create_agent(**{**old.arguments, **changes})
    kept = {"config": agent.graph.config, "store": agent.graph.store}
    blueprints = (*blueprints_in(graph), *(each for each in agent.blueprints if each is not old))
    return replace(agent, version=version, graph=graph.copy(kept), blueprints=blueprints)


def on_model(agent: Agent, models: Models, name: str) -> Agent:
    model = models.get(name)
    stack = under(model, list(blueprint_for(agent).middleware))
    variant = rebuilt(agent, f"{agent.version}{ON_MODEL}{name}", model=model, middleware=stack)
    return replace(variant, scripted=is_scripted(model))


def is_scripted(model: Any) -> bool:
    return MODEL_SCRIPTED in (getattr(model, "metadata", None) or ())


def under(primary: Any, stack: Stack) -> Stack:
    """The stack for another primary model. A real one never falls back to a scripted one."""
    at = _place(stack, ModelFallbackMiddleware)
    if at is None or is_scripted(primary):
        return stack
    fallback: Any = copy(stack[at])
    fallback.models = [model for model in fallback.models if not is_scripted(model)]
    return [*stack[:at], *[fallback] * bool(fallback.models), *stack[at + 1 :]]


def without(stack: Stack, name: str) -> Stack:
    """`name` is a middleware's own or its class's, in any letter case."""
    wanted = name.strip().casefold()
    found = [each for each in stack if each.name.casefold() == wanted] or [
        each for each in stack if type(each).__name__.casefold() == wanted
    ]
    if len(found) != 1:
        problem = "several middleware" if found else "no middleware"
        names = ", ".join(each.name for each in found or stack) or "none"
        raise InvalidInput(f"The agent has {problem} called {name!r}. It has: {names}.")
    return [each for each in stack if each is not found[0]]


def with_chain(stack: Stack, fallbacks: Sequence[Any], retry: Retry | None) -> Stack:
    """Put these in place of the stack's own fallback and retry. What is not given is kept."""
    stack = list(stack)
    if fallbacks:
        own = _place(stack, ModelFallbackMiddleware)
        if own is None:
            stack.insert(_innermost(stack), ModelFallbackMiddleware(*fallbacks))
        else:
            errors = vars(stack[own])["fallback_on"]
            stack[own] = ModelFallbackMiddleware(*fallbacks, fallback_on=errors)
    if retry:
        stack = [each for each in stack if not isinstance(each, ModelRetryMiddleware)]
        fallback = _place(stack, ModelFallbackMiddleware)
        place = _innermost(stack) if fallback is None else fallback + (retry.scope == "model")
        stack.insert(
            place,
            ModelRetryMiddleware(
                max_retries=retry.times,
                initial_delay=retry.delay,
                on_failure=retry.on_failure,
                jitter=False,  # Contenders are timed against each other.
            ),
        )
    return stack


def keeping_private(stack: Stack, original: Sequence[Middleware]) -> Stack:
    """Keep out of storage what the original's PII middleware removes, though it does not run."""
    present = set(map(id, stack))
    lost = (m for m in original if isinstance(m, PIIMiddleware) and id(m) not in present)
    return [*stack, *map(StoredOnly, lost)]


class StoredOnly(PIIMiddleware[Any, Any]):
    """A PII rule with no hooks. The model gets the raw text, and the scrubber still applies it."""

    def __init__(self, original: PIIMiddleware[Any, Any]) -> None:
        vars(self).update(vars(original), transformers=())

    @property
    def name(self) -> str:
        return f"{super().name} (storage only)"


for _method in (*HOOKS, *(f"a{hook}" for hook in HOOKS)):
    setattr(StoredOnly, _method, getattr(AgentMiddleware, _method))


def _place(stack: Stack, kind: type) -> int | None:
    return next((at for at, each in enumerate(stack) if isinstance(each, kind)), None)


def _innermost(stack: Stack) -> int:
    """Inside any router, which would override a fallback, and outside what raises on a refusal."""
    refusal = _place(stack, ModelRefusalMiddleware)
    return len(stack) if refusal is None else refusal
