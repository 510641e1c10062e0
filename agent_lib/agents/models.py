"""The chat models that built-in agents and comparisons can name."""

import threading

from langchain_core.language_models import BaseChatModel

from agent_lib.agents.demo import SCRIPTED_MODELS
from agent_lib.agents.loading.providers import Recipe, recipe_for
from agent_lib.agents.settings import SETTINGS_FILE, ModelConfig, Settings
from agent_lib.records.errors import LoadError

DEMO = "demo"


class Models:
    def __init__(self, settings: Settings) -> None:
        self._configs = dict(settings.models)
        if taken := sorted(self._configs.keys() & SCRIPTED_MODELS.keys()):
            raise LoadError(
                f"{SETTINGS_FILE}: models.{taken[0]}: a scripted model has that name. "
                "Choose another."
            )
        chosen = (settings.model or "").strip()
        if chosen not in self.names():
            # Otherwise a slip in case would send prompts to a different service.
            chosen = next((n for n in self.names() if n.lower() == chosen.lower()), chosen)
        if chosen and chosen not in SCRIPTED_MODELS:
            self._configs.setdefault(chosen, ModelConfig())
        self.default: str = chosen or next(iter(self._configs), DEMO)
        self._built: dict[str, BaseChatModel] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        return [*self._configs, *SCRIPTED_MODELS]

    def is_scripted(self, name: str) -> bool:
        return name in SCRIPTED_MODELS

    def get(self, name: str) -> BaseChatModel:
        with self._lock:
            if name not in self._built:
                build = SCRIPTED_MODELS.get(name) or self._recipe(name).build
                self._built[name] = build()
            return self._built[name]

    def source(self, name: str) -> str:
        """A Python expression that builds the model and holds no key.

        It needs `os` and `init_chat_model` in scope, or for a scripted model `SCRIPTED_MODELS`.
        """
        if self.is_scripted(name):
            return f"SCRIPTED_MODELS[{name!r}]()"
        return self._recipe(name).source()

    def _recipe(self, name: str) -> Recipe:
        if name not in self._configs:
            raise LoadError(
                f"There is no model named {name!r}. The models are {', '.join(self.names())}. "
                f"Add others to {SETTINGS_FILE} as [models.NAME]."
            )
        return recipe_for(name, self._configs[name])
