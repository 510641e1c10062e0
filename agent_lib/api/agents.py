"""The agents and models that can be run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agent_lib.agents.settings import Settings

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent
    from agent_lib.agents.registry import Registry


class Agents:
    def __init__(self, registry: Callable[[], "Registry"], settings: Settings) -> None:
        self._registry = registry
        self._settings = settings

    def names(self) -> list[str]:
        return self._registry().names()

    def get(self, name: str) -> "Agent":
        """The newest good version, reloaded first if its files have changed."""
        return self._registry().get(name)

    def problem(self, name: str) -> str | None:
        """The error of a broken edit, while the last good version stays in use."""
        return self._registry().problem(name)

    def models(self) -> list[str]:
        return self._registry().models.names()
