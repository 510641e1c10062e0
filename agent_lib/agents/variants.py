"""The same agent, built again with one thing changed."""

from dataclasses import replace
from typing import Any

from langchain import agents

from agent_lib.agents.agent import Agent
from agent_lib.agents.models import Models
from agent_lib.records.errors import InvalidInput

ON_MODEL = " on "
"""Joins a version and a model's name into the version of the agent on that model."""


def rebuilt(agent: Agent, version: str, **changes: Any) -> Agent:
    """`changes` replace arguments of the `create_agent` call that made the agent."""
    if agent.blueprint is None:
        raise InvalidInput(
            f"{agent.name} was built by hand, or before Hookline was loaded, so it cannot be "
            "built again with another model or other middleware."
        )
    graph = agents.create_agent(**{**agent.blueprint.arguments, **changes})
    kept = {"config": agent.graph.config, "store": agent.graph.store}
    return replace(agent, version=version, graph=graph.copy(kept))


def on_model(agent: Agent, models: Models, name: str) -> Agent:
    variant = rebuilt(agent, f"{agent.version}{ON_MODEL}{name}", model=models.get(name))
    return replace(variant, scripted=models.is_scripted(name))
