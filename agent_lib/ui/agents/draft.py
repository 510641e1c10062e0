"""The edits to a spec that a browser tab has not saved yet."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import streamlit as st

from agent_lib.agents.catalogue import CATALOGUE, place_for
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.specs import Version, parse_spec
from agent_lib.records.errors import InvalidInput

Table = dict[str, Any]


def _new_key() -> str:
    return uuid4().hex[:8]


@dataclass
class Draft:
    base: Version
    """The version that was in use when editing began."""
    table: Table
    key: str = field(default_factory=_new_key)
    entry_keys: list[str] = field(default_factory=list)
    """One for each middleware, so that its widgets follow it when it moves."""
    added: str | None = None
    """The key of the middleware that was added last."""

    @property
    def entries(self) -> list[Table]:
        entries: list[Table] = self.table["middleware"]
        return entries

    @property
    def changed(self) -> bool:
        try:
            return parse_spec(self.table).table() != self.base.spec().table()
        except InvalidInput:
            return True

    def add(self, kind: str, scope: Scope) -> None:
        entry = CATALOGUE[kind]
        table = {"type": kind, **deepcopy(entry.example)}
        for name, choice in entry.choices().items():
            others = [value for value in scope.valid(choice) if value != scope.model]
            if choice.among == "models":
                real = not scope.models.is_scripted(scope.model)
                others = [model for model in others if scope.models.is_scripted(model) != real]
            if entry.model_fields[name].is_required() and others and table.get(name) not in others:
                table[name] = others[:1] if name == "models" else others[0]
        place = place_for(kind, [each["type"] for each in self.entries])
        self.added = _new_key()
        self.entries.insert(place, table)
        self.entry_keys.insert(place, self.added)

    def move(self, key: str, by: int) -> None:
        # By key, not position: a second click can arrive before the page has redrawn.
        old = self.entry_keys.index(key)
        new = max(0, old + by)
        self.entries.insert(new, self.entries.pop(old))
        self.entry_keys.insert(new, self.entry_keys.pop(old))

    def remove(self, key: str) -> None:
        if key in self.entry_keys:
            del self.entries[self.entry_keys.index(key)]
            self.entry_keys.remove(key)


def draft_of(current: Version) -> Draft:
    """The tab's draft of an agent. An unedited one follows the version in use."""
    draft: Draft | None = st.session_state.get(f"draft:{current.name}")
    if draft is None or (draft.base != current and not draft.changed):
        return start_draft(current, current)
    return draft


def start_draft(current: Version, source: Version) -> Draft:
    table = source.spec().table()
    draft = Draft(current, table, entry_keys=[_new_key() for _ in table["middleware"]])
    st.session_state[f"draft:{current.name}"] = draft
    return draft


def drop_draft(name: str) -> None:
    st.session_state.pop(f"draft:{name}", None)
