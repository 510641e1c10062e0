"""Every agent that this process can run, by name."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from agent_lib.agents.agent import Agent
from agent_lib.agents.loading.graphs import agent_from, graph_from
from agent_lib.agents.loading.targets import Target, parse_target, read_manifest, split_target
from agent_lib.agents.loading.versions import FileVersions, Imports, Versions, shape_of
from agent_lib.agents.models import Models
from agent_lib.agents.settings import Settings
from agent_lib.agents.specs import Specs
from agent_lib.records.errors import HooklineError, LoadError, NotFound
from agent_lib.storage.database import Database
from agent_lib.tracing.blueprint import collect_blueprints
from agent_lib.tracing.instrument import instrument

DEFAULT_AGENT = "assistant"


class Registry:
    def __init__(self, settings: Settings, db: Database) -> None:
        self.models = Models(settings)
        self.specs = Specs(settings, db, self.models)
        self._configured = settings.targets
        self._folder = Path.cwd()
        self._imports = Imports()
        self._agents: dict[str, Versions] = {}
        self._loaded: list[str] = []
        self._identities: dict[object, str] = {}
        self._adopted: dict[tuple[int, str | None], tuple[object, Agent]] = {}
        # Held while agents are added, which can run the user's code. Readers do without it.
        self._lock = threading.RLock()

    def load(self, target: str) -> Agent:
        """Load what the user named. Unlike `get`, this imports, so the text must be theirs."""
        instrument()
        with self._lock:
            names = [target] if target in self.names() else self._register(target)
            if isinstance(versions := self._agents.get(names[0]), FileVersions):
                versions.retry()
            agent = self.get(names[0])
            self._loaded = list(dict.fromkeys([*self._loaded, *names]))
            return agent

    def adopt(self, graph: Any, name: str | None = None) -> Agent:
        """Take a graph, or its factory, from the user's own program."""
        instrument()
        with self._lock:
            identity = (id(graph), name)
            if identity in self._adopted:
                return self._adopted[identity][1]
            with collect_blueprints() as built:
                compiled = graph_from(graph, name or "The agent", self._imports.resources)
            if name is None or type(self._agents.get(name)) is not Versions:
                own = "agent" if compiled.name == "LangGraph" else compiled.get_name()
                name = self._free_name([name or own])
            agent = agent_from(compiled, name, shape_of(compiled), built)
            self._agents.setdefault(name, Versions()).add(agent)
            self._adopted[identity] = graph, agent
            self._loaded = list(dict.fromkeys([*self._loaded, name]))
            return agent

    def get(self, name: str) -> Agent:
        """The newest version that loads. Names come from the database, so none is imported."""
        if versions := self._versions(name):
            return versions.current()
        if name not in self.specs.names():
            raise NotFound(
                f"The agent {name!r} is not loaded. Pass --agent with its file or module. "
                f"The agents at hand are {', '.join(self.names())}."
            )
        return self.specs.build(name)

    def at(self, name: str, version: str) -> Agent | None:
        with suppress(HooklineError):
            if versions := self._versions(name):
                versions.current()
                return versions.at(version)
            return self.specs.build(name, version)
        return None

    def dormant(self, name: str) -> bool:
        """Whether this is a configured agent whose code has not been imported."""
        return name in self._configured and name not in self._agents

    def previous(self, name: str) -> Agent | None:
        if name in self._agents or name in self._configured:
            with suppress(LoadError):
                self.get(name)
                return self._agents[name].previous()
            return None
        return self.specs.previous(name) if name in self.specs.names() else None

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._loaded, *self.specs.names(), *self._configured]))

    def problem(self, name: str) -> str | None:
        """Why the agent's files, as they are now, do not load."""
        if not (versions := self._agents.get(name)):
            return None
        with suppress(LoadError):
            versions.current()
        return versions.problem

    def close(self) -> None:
        """Leave the context managers that factories opened."""
        self._imports.resources.close()

    def _versions(self, name: str) -> Versions | None:
        if name not in self._agents and (config := self._configured.get(name)):
            with self._lock:
                target = next(iter(_targets_of(config.target, self._folder).values()))
                target = replace(target, description=config.description or target.description)
                self._agents.setdefault(
                    name, FileVersions(name, target, self._imports, config.context)
                )
        return self._agents.get(name)

    def _register(self, text: str) -> list[str]:
        """Name the target's agents, the one asked for first."""
        try:
            targets = _targets_of(text, Path.cwd())
        except LoadError:
            if any(mark in text for mark in ":./\\"):
                raise
            raise NotFound(
                f"There is no agent named {text!r}. Use one of {', '.join(self.names())}, "
                "or give file.py:attr, package.module:attr or a langgraph.json."
            ) from None
        names = []
        for key, target in targets.items():
            target = target if key else self._imports.with_attribute(target)
            identity = (key, target.path, target.attribute)
            if identity not in self._identities:
                name = self._free_name(_names_for(key, target))
                self._agents[name] = FileVersions(name, target, self._imports)
                self._identities[identity] = name
            names.append(self._identities[identity])
        return names

    def _free_name(self, wishes: Iterable[str]) -> str:
        taken = {*self._agents, *self.names()}
        listed = list(wishes)
        numbered = (f"{listed[0]}-{number}" for number in count(2))
        return next(name for name in chain(listed, numbered) if name not in taken)


def _targets_of(text: str, folder: Path) -> dict[str, Target]:
    """By their names in a `langgraph.json`, the chosen one first. A lone target has no name."""
    location, chosen = split_target(text)
    if not location.lower().endswith(".json"):
        return {"": parse_target(text, folder)}
    targets = read_manifest(location, folder)
    if chosen is None:
        return targets
    if chosen not in targets:
        raise LoadError(f"{location} has no graph {chosen!r}. It has {', '.join(targets)}.")
    return {chosen: targets[chosen]} | targets


def _names_for(key: str, target: Target) -> Iterator[str]:
    """Shortest first, then with more and more of the file's folders."""
    folders = target.path.parent.parts[1:]
    for start in range(len(folders), -1, -1):
        path = "/".join([*folders[start:], key or target.label])
        if key:
            yield path
        # A name must not read as the path of some other file.
        elif not Path(path).is_file() or Path(path).resolve() == target.path:
            yield f"{path}:{target.attribute}"
