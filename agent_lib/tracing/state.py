"""What a hook did to the agent's state, by returning an update or by editing it in place."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.types import Command, Overwrite

from agent_lib.records.spans import Change
from agent_lib.storage.versions import same, shadow, stray_assignment
from agent_lib.tracing.blueprint import Blueprint
from agent_lib.tracing.changes import (
    difference,
    made_in_place,
    message_changes,
    plain,
    updated_messages,
)
from agent_lib.tracing.recorder import Recorder, current


def watch_assignment(original: Callable[[Any, str, Any], None]) -> Callable[[Any, str, Any], None]:
    """Saves comparing every field of a long history after every hook."""

    @wraps(original)
    def assign(message: Any, name: str, value: Any) -> None:
        original(message, name, value)
        if frame := current.get():
            frame.recorder.versions.assigned(message)
        else:
            stray_assignment()

    return assign


class StateWatch:
    """Holds the state's own objects, because only edits to those outlast the hook."""

    __slots__ = ("_blueprint", "_list", "_quiet_at", "_recorder", "_shadows", "_values", "messages")

    def __init__(self, recorder: Recorder, blueprint: Blueprint, state: Mapping[str, Any]) -> None:
        self._recorder = recorder
        self._blueprint = blueprint
        self._values = dict(state)
        self._list = self._values.pop("messages", [])
        self.rebase()

    def rebase(self) -> None:
        """Start again from how things stand, after code that answers for itself has run."""
        self.messages = self._recorder.versions.take(self._list)
        self._quiet_at = self._recorder.tools_ended
        known = self._recorder.shadows
        self._shadows: dict[str, Any] = {}
        for name, value in self._values.items():
            if name not in known or not same(value, known[name]):
                known[name] = shadow(value)
            self._shadows[name] = known[name]

    def edits(self, among_tools: bool = False) -> list[Change]:
        """In-place edits since the last call or `rebase`.

        A `wrap_tool_call` hook runs `among_tools`: the others of its batch share its state.
        """
        before, self.messages = self.messages, self._recorder.versions.take(self._list, verify=True)
        if before is self.messages and not self._values:
            return []
        changes = message_changes(before.versions, self.messages.versions, "state")
        if not same(self._values, self._shadows):
            for name, value in self._values.items():
                old = self._shadows[name]
                if not same(value, old) and plain(value) != plain(old):
                    changes.append(self._key_change(name, "changed", *difference(old, value)))
                    self._shadows[name] = shadow(value)
        shared = among_tools and self._recorder.tools_started > self._quiet_at
        return list(made_in_place(changes, shared)) if changes else changes

    def update(self, update: Any, node: str | None = None) -> list[Change]:
        """The effect of what a hook returned. `node` is the hook's node, if it is one."""
        changes: list[Change] = []
        if isinstance(update, list | tuple):
            return [change for each in update for change in self.update(each, node)]
        if isinstance(update, Command):
            if update.goto:
                target = plain(update.goto)
                changes.append(
                    Change("jump", "state", f"sent the graph to {target}", after=target, taken=True)
                )
            update = update.update
        if not isinstance(update, Mapping):
            return changes
        for name, value in update.items():
            if name == "messages":
                before = self.messages.versions
                after = updated_messages(before, value, self._recorder.versions)
                changes += message_changes(before, after, "state")
            elif name == "jump_to":
                changes += [self._jump(value, node)] if value else []
            else:
                changes += self._key_update(name, value)
        return changes

    def _key_update(self, name: str, value: Any) -> list[Change]:
        builder = self._blueprint.builder
        channel = builder.channels.get(name) if builder else None
        if channel is None:
            summary = f"returned {name}, which the graph ignored because the state has no such key"
            return [Change("state", "state", summary, None, plain(value), key=name, taken=False)]
        old = self._shadows.get(name)
        if isinstance(value, Overwrite):
            value = value.value
        elif isinstance(channel, BinaryOperatorAggregate | DeltaChannel):
            empty = isinstance(value, list | dict) and not value
            return [] if empty else [self._key_change(name, "added to", None, plain(value))]
        if same(old, value) or (name not in self._shadows and same(value, {})):
            return []
        return [self._key_change(name, "set", *difference(old, value))]

    def _key_change(self, name: str, verb: str, before: Any, after: Any) -> Change:
        builder = self._blueprint.builder
        private = builder is not None and name not in builder.schemas[builder.output_schema]
        summary = f"{verb} state key {name}"
        return Change("state", "state", summary, before, after, key=name, private=private)

    def _jump(self, target: Any, node: str | None) -> Change:
        # Only a conditional edge reads `jump_to`, and the value is gone one step later.
        builder = self._blueprint.builder
        source = node or "model"
        routed = builder is not None and bool(builder.branches.get(source))
        taken = routed and target in ("end", "model", "tools")
        summary = (
            f"jumped to {target}" if taken else f"asked to jump to {target}, which was ignored"
        )
        return Change("jump", "state", summary, after=plain(target), taken=taken)
