"""The agents and models that can be run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent_lib.agents.settings import Settings
from agent_lib.records.errors import InvalidInput

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent
    from agent_lib.agents.catalogue.scope import Scope
    from agent_lib.agents.registry import Registry
    from agent_lib.agents.specs import Preview, Version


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

    def default_model(self) -> str:
        return self._registry().models.default

    def is_scripted(self, model: str) -> bool:
        return self._registry().models.is_scripted(model)

    def versions(self, name: str) -> list["Version"]:
        """A spec's version in use, then the earlier ones. An agent that is code has none."""
        specs = self._registry().specs
        return specs.versions(name) if name in specs.names() else []

    def scope(self, spec: dict[str, Any]) -> "Scope":
        """The models, tools and servers that the spec's entries may name."""
        return self._registry().specs.scope(spec)

    def preview(self, name: str, spec: dict[str, Any]) -> "Preview":
        """Validate and build a spec without saving it."""
        return self._registry().specs.preview(name, spec)

    def save(self, name: str, spec: dict[str, Any], *, new: bool = False) -> "Version":
        """Add a version, which later turns use. With `new`, the name must be free."""
        registry = self._registry()
        if name in registry.names() and (new or name not in registry.specs.names()):
            raise InvalidInput(f"name: there is an agent called {name!r} already. Choose another.")
        return registry.specs.save(name, spec)

    def delete(self, name: str) -> None:
        """Erase an agent's saved versions. A built-in or configured one goes back to that."""
        self._registry().specs.delete(name)

    def export(self, name: str) -> str:
        """The spec's version in use, as a Python script."""
        version = self._registry().specs.versions(name, 1)[0]
        return self._registry().specs.preview(name, version.table, version.where).script
