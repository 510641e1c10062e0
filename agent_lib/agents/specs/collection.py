"""Finding, building and saving the versions of each spec."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from agent_lib.agents.agent import Agent, Suggestion
from agent_lib.agents.catalogue.entry import Options
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.loading.mode import mode_of
from agent_lib.agents.models import Models
from agent_lib.agents.recipe import build
from agent_lib.agents.settings import SETTINGS_FILE, Settings
from agent_lib.agents.specs.built_in import built_in
from agent_lib.agents.specs.export import script_of
from agent_lib.agents.specs.plan import Planner
from agent_lib.agents.specs.spec import AgentSpec, parse_spec
from agent_lib.records.errors import HooklineError, InvalidInput, NotFound
from agent_lib.storage.database import Database
from agent_lib.storage.specs import SavedSpecs
from agent_lib.tracing.blueprint import collect_blueprints
from agent_lib.tracing.instrument import instrument

_NAME = re.compile(r"[^\W_][\w-]{0,49}")


@dataclass(frozen=True)
class Version:
    name: str
    source: Literal["built-in", "hookline.toml", "saved"]
    table: dict[str, Any]
    number: int = 0
    """Saved versions count from 1."""
    saved_at: float | None = None

    @property
    def where(self) -> str:
        """What starts the path of a field in an error."""
        return f"{SETTINGS_FILE}: agents.{self.name}" if self.source == SETTINGS_FILE else self.name

    def spec(self) -> AgentSpec:
        return parse_spec(self.table, self.where)


@dataclass(frozen=True)
class Preview:
    agent: Agent
    notes: tuple[str, ...]
    """Where the agent differs from what its spec says."""
    script: str
    """The agent as Python."""


class Specs:
    def __init__(self, settings: Settings, db: Database, models: Models) -> None:
        self._models = models
        self._saved = SavedSpecs(db)
        self._planner = Planner(settings, models)
        self._built_in = built_in(models)
        self._code = set(settings.targets)
        self._configured = {n: t for n, t in settings.agents.items() if n not in self._code}
        self._agents: dict[tuple[str, str], Agent] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        names = dict.fromkeys([*self._built_in, *self._configured, *self._saved.names()])
        return [name for name in names if name not in self._code]

    def versions(self, name: str, limit: int | None = None) -> list[Version]:
        """The version in use, then earlier ones, newest first.

        A version saved from the page is used until the agent's table in `hookline.toml` changes.
        """
        saved = self._saved.versions(name, limit)
        versions = [Version(name, "saved", s.spec, s.number, s.saved_at) for s in saved]
        if name in self._configured:
            place = len(saved) if saved and saved[0].based_on == self._based_on(name) else 0
            versions.insert(place, Version(name, "hookline.toml", self._configured[name]))
        elif name in self._built_in:
            versions.append(Version(name, "built-in", self._built_in[name]))
        if not versions:
            raise NotFound(f"There is no agent {name!r}. The agents are {', '.join(self.names())}.")
        return versions[:limit]

    def build(self, name: str, version: str | None = None) -> Agent:
        if version is None:
            return self._agent(self.versions(name, 1)[0])
        for candidate in self.versions(name):
            with suppress(HooklineError):
                if self._hash(candidate.spec()) == version:
                    break
        else:
            raise NotFound(
                f"The agent {name!r} or its models have changed since version {version}."
            )
        return self._agent(candidate)

    def previous(self, name: str) -> Agent | None:
        """The version before the one in use, unless it no longer fits the configuration."""
        with suppress(HooklineError):
            for version in self.versions(name, 2)[1:]:
                return self._agent(version)
        return None

    def scope(self, table: dict[str, Any]) -> Scope:
        """What a spec's entries may refer to, going by those parts of it that are valid."""
        sound: dict[str, Any] = {"middleware": []}
        scope = self._planner.scope(parse_spec(sound))
        parts = [(key, table[key]) for key in ("model", "tools", "context") if key in table]
        for key, value in [*parts, *(("middleware", e) for e in table.get("middleware", ()))]:
            wider = sound | {key: [*sound[key], value] if key == "middleware" else value}
            with suppress(HooklineError):
                scope, sound = self._planner.scope(parse_spec(wider)), wider
        return scope

    def preview(self, name: str, table: dict[str, Any], where: str = "") -> Preview:
        """Validate and build a spec without saving it."""
        instrument()
        spec = parse_spec(table, where)
        plan = self._planner.plan(spec, where)
        with collect_blueprints() as blueprints:
            graph = build(plan.recipe)
        agent = Agent(
            name,
            self._hash(spec),
            graph,
            mode_of(graph, blueprints),
            tuple(blueprints),
            spec.description,
            self._models.is_scripted(spec.model or self._models.default),
            tuple(Suggestion(each.label, each.prompt) for each in spec.suggestions),
            dict(spec.context),
            plan.findings,
        )
        return Preview(agent, plan.notes, script_of(spec, plan.recipe))

    def save(self, name: str, table: dict[str, Any]) -> Version:
        """Add a version, which new turns use from then on."""
        if name not in self.names() and not _NAME.fullmatch(name):
            raise InvalidInput("name: use up to 50 letters, digits, hyphens and underscores.")
        self.preview(name, table)
        saved = self._saved.add(name, parse_spec(table).table(), self._based_on(name))
        return Version(name, "saved", saved.spec, saved.number, saved.saved_at)

    def delete(self, name: str) -> None:
        """Erase an agent's saved versions. A built-in or configured agent goes back to that."""
        if not self._saved.delete(name):
            raise NotFound(f"The agent {name!r} has no saved versions.")

    def _agent(self, version: Version) -> Agent:
        key = version.name, _digest(version.table)
        if key not in self._agents:
            with self._lock:
                if key not in self._agents:
                    self._agents[key] = self.preview(
                        version.name, version.table, version.where
                    ).agent
        return self._agents[key]

    def _hash(self, spec: AgentSpec) -> str:
        used = {spec.model or self._models.default}
        for entry in spec.middleware:
            used.update(_models_in(entry))
        return _digest([spec.table(), {name: self._models.source(name) for name in used}])

    def _based_on(self, name: str) -> str:
        return _digest(self._configured[name]) if name in self._configured else ""


def _models_in(options: Options) -> Iterator[str]:
    for field, choice in options.choices().items():
        if choice.among == "models" and (given := getattr(options, field)):
            yield from [given] if isinstance(given, str) else given


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]
