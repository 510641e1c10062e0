"""Scripted chat models, which drive a real agent with no key and no network.

from agent_lib.agents.demo import demo_model

graph = create_agent(demo_model(), tools=[...])
"""

from collections.abc import Callable
from functools import partial

from langchain_core.language_models import BaseChatModel

from agent_lib.agents.demo.model import ScriptedModel
from agent_lib.records.errors import NotFound

__all__ = ["SCRIPTED_MODELS", "ScriptedModel", "demo_model"]

SCRIPTED_MODELS: dict[str, Callable[[], BaseChatModel]] = {
    "demo": partial(ScriptedModel, model_name="demo", word_seconds=0.008),
    "demo-backup": partial(
        ScriptedModel, model_name="demo-backup", word_seconds=0.008, fails_when_asked=False
    ),
    "demo-slow": partial(
        ScriptedModel, model_name="demo-slow", word_seconds=0.04, wait_seconds=0.6
    ),
    "demo-flaky": partial(
        ScriptedModel, model_name="demo-flaky", word_seconds=0.008, fails_every=3
    ),
}


def demo_model(name: str = "demo") -> BaseChatModel:
    if name not in SCRIPTED_MODELS:
        raise NotFound(f"No scripted model is called {name!r}. Use {', '.join(SCRIPTED_MODELS)}.")
    return SCRIPTED_MODELS[name]()
