"""The names by which contenders and faults refer to chat models."""

from collections.abc import Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from agent_lib.agents.agent import Agent
from agent_lib.agents.loading.providers import recipe_for
from agent_lib.agents.models import Models
from agent_lib.agents.settings import ModelConfig
from agent_lib.records.errors import LoadError
from agent_lib.records.usage import MODEL_LABEL
from agent_lib.tracing.blueprint import blueprints_in


def id_of(model: Any) -> str:
    """The provider's name for a model, which `create_agent` also takes as `provider:name`."""
    if isinstance(model, str):
        return model.partition(":")[2] or model
    if isinstance(model, RunnableBinding):
        return id_of(model.bound)
    parameters = model._get_ls_params() if isinstance(model, BaseChatModel) else {}
    return str(parameters.get("ls_model_name") or type(model).__name__)


def label_of(model: Any) -> str:
    """What the trace calls it."""
    return str((getattr(model, "metadata", None) or {}).get(MODEL_LABEL) or id_of(model))


def name_of(model: Any) -> str:
    return label_of(model).removesuffix(" (scripted)")


def models_in(agent: Agent) -> Iterator[Any]:
    """The primary model, then those that middleware and subagents hold in plain view."""
    for blueprint in (*blueprints_in(agent.graph), *agent.blueprints):
        yield blueprint.arguments["model"]
        for middleware in blueprint.middleware:
            yield from _held(vars(middleware), depth=3)


def find_model(name: str, agent: Agent, configured: Models) -> Any:
    """A configured model, one of the agent's own, or one that its provider knows by that name."""
    if name in configured.names():
        return configured.get(name)
    own = list(models_in(agent))
    for model in own:
        if name_of(model) == name:
            return model
    try:
        recipe = recipe_for(name, ModelConfig())
    except LoadError as error:
        known = ", ".join(dict.fromkeys([*map(name_of, own), *configured.names()]))
        raise LoadError(f"There is no model named {name!r}. Use one of {known}. {error}") from None
    return recipe.build()


def _held(value: Any, depth: int) -> Iterator[BaseChatModel]:
    if isinstance(value, BaseChatModel):
        yield value
    elif depth and isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _held(item, depth - 1)
