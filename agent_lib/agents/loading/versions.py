"""The versions of one of the user's agents, reloaded as its files are saved."""

import hashlib
import threading
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from agent_lib.agents.agent import Agent
from agent_lib.agents.loading.graphs import agent_from, attribute_of, graph_from, only_graph
from agent_lib.agents.loading.importer import (
    IMPORTING,
    Imported,
    import_target,
    loading,
    sources_of,
)
from agent_lib.agents.loading.sources import Sources
from agent_lib.agents.loading.targets import Target
from agent_lib.records.errors import LoadError
from agent_lib.tracing.blueprint import Graph, blueprints_in
from agent_lib.tracing.instrument import instrument


class Versions:
    """Every version that this process has had, since a paused run needs the one it began on."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._agents: dict[str, Agent] = {}
        """Oldest first."""

    def add(self, agent: Agent) -> Agent:
        self._agents = {v: a for v, a in self._agents.items() if v != agent.version} | {
            agent.version: agent
        }
        return agent

    def current(self) -> Agent:
        if not self._agents:
            raise LoadError(self.problem)
        return next(reversed(self._agents.values()))

    def at(self, version: str) -> Agent | None:
        return self._agents.get(version)

    def previous(self) -> Agent | None:
        agents = list(self._agents.values())
        return agents[-2] if len(agents) > 1 else None


class Imports:
    """Runs a file once for all the agents in it."""

    def __init__(self) -> None:
        self.resources = ExitStack()
        self._latest: dict[tuple[object, ...], Imported] = {}

    def get(self, target: Target, sources: Sources) -> Imported:
        instrument()
        key = (target.path, target.module)
        with IMPORTING:
            known = self._latest.get(key)
            if known is None or known.sources.changed():
                self._latest[key] = import_target(target, sources, again=known is not None)
            self._latest[key].activate()
            return self._latest[key]

    def with_attribute(self, target: Target) -> Target:
        if target.attribute:
            return target
        module = self.get(target, sources_of(target)).module
        return replace(target, attribute=only_graph(module, target.label))


class FileVersions(Versions):
    def __init__(
        self, name: str, target: Target, imports: Imports, context: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.target = target
        self._name = name
        self._imports = imports
        self._context = context
        self._sources: Sources | None = None
        self._imported: dict[str, Imported] = {}
        self._lock = threading.RLock()

    def current(self) -> Agent:
        with self._lock:
            if self._outdated():
                self._reload()
            agent = super().current()
            self._imported[agent.version].activate()
            return agent

    def retry(self) -> None:
        """Have the next `current` try a failed load again, though no file has changed."""
        with self._lock:
            if self.problem:
                self._sources = None

    def _outdated(self) -> bool:
        if self._sources is None:
            return True
        if not self.problem:
            return self._sources.changed()
        # The mend may be elsewhere: a module now written, or a package now installed.
        return (
            any(source.refreshed() is not source for source in self._sources)
            or Sources.gather(self._sources, self.target.roots).modules.keys()
            != self._sources.modules.keys()
        )

    def _reload(self) -> None:
        sources = sources_of(self.target, self._sources)
        try:
            imported = self._imports.get(self.target, sources)
            agent = self._build(imported)
        except LoadError as error:
            self.problem, self._sources = str(error), sources
        else:
            self._imported[agent.version] = imported
            self.add(agent)
            self.problem, self._sources = None, imported.sources

    def _build(self, imported: Imported) -> Agent:
        target = self.target
        attribute = target.attribute or only_graph(imported.module, target.label)
        with IMPORTING, loading(target) as built:
            value = attribute_of(imported.module, attribute, target.label)
            graph = graph_from(value, f"{target.label}:{attribute}", self._imports.resources)
        version = imported.sources.digest(attribute)
        agent = agent_from(graph, self._name, version, [*imported.blueprints, *built])
        return replace(agent, description=target.description, context=self._context)


def shape_of(graph: Graph) -> str:
    """A version for a graph with no file: a hash of its nodes, prompts, tools and middleware."""
    parts: list[object] = [sorted(graph.nodes)]
    for blueprint in blueprints_in(graph):
        prompt = blueprint.arguments.get("system_prompt")
        parts += [getattr(prompt, "content", prompt), [m.name for m in blueprint.middleware]]
        parts += [(name, tool.description) for name, tool in sorted(blueprint.tools.items())]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
