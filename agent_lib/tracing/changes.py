"""Working out what changed between two snapshots, and saying it in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Overwrite
from pydantic_core import to_jsonable_python

from agent_lib.records.formats import count
from agent_lib.records.spans import Change, Direction
from agent_lib.storage.versions import Version, Versions, same


def plain(value: Any) -> Any:
    """A JSON copy of any value, for display."""
    try:
        return to_jsonable_python(value, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    except ValueError:  # It contains itself, or text that is not Unicode.
        return ascii(value)


def message_changes(
    before: Sequence[Version], after: Sequence[Version], direction: Direction
) -> list[Change]:
    if before is after:
        return []
    # A message is itself across an edit if it keeps its id, or failing that its object.
    old = {_identity(version): version for version in before}
    new = {_identity(version): version for version in after}
    removed = [version for name, version in old.items() if name not in new]
    added = [version for name, version in new.items() if name not in old]
    pairs = [(old[name], version) for name, version in new.items() if name in old]
    if len(before) == len(after) and removed:
        # One message put in the place of another of its kind is a rewrite, whatever its id.
        gone, come = set(removed), set(added)
        swaps = {
            a: b
            for a, b in zip(before, after, strict=True)
            if a in gone and b in come and _same_slot(a, b)
        }
        pairs += swaps.items()
        removed = [version for version in removed if version not in swaps]
        added = [version for version in added if version not in set(swaps.values())]
    pairs = [(a, b) for a, b in pairs if a is not b and not _equal(a, b)]
    changes = []
    if removed:
        summary = f"removed {count(len(removed), 'message')}"
        changes.append(Change("messages_removed", direction, summary, removed, []))
    if pairs:
        summary = f"rewrote {count(len(pairs), 'message')}"
        olds, news = map(list, zip(*pairs, strict=True))
        changes.append(Change("messages_rewritten", direction, summary, olds, news))
    if added:
        summary = f"added {count(len(added), 'message')}"
        changes.append(Change("messages_added", direction, summary, [], added))
    if [name for name in old if name in new] != [name for name in new if name in old]:
        summary = "reordered the messages"
        changes.append(Change("messages_reordered", direction, summary, list(before), list(after)))
    return changes


def _identity(version: Version) -> Any:
    return version.fields["id"] or id(version.message)


def _same_slot(old: Version, new: Version) -> bool:
    return all(old.fields.get(name) == new.fields.get(name) for name in ("type", "tool_call_id"))


def _equal(old: Version, new: Version) -> bool:
    return same({**old.fields, "id": None}, {**new.fields, "id": None})


def updated_messages(before: Sequence[Version], update: Any, versions: Versions) -> list[Version]:
    """The list after the `messages` reducer. The reducer itself would number messages in place."""
    if isinstance(update, Overwrite):
        return versions.take(update.value).versions
    merged = {_identity(version): version for version in before}
    for version in map(versions.of, update if isinstance(update, list) else [update]):
        if version.fields["type"] != "remove":
            merged[_identity(version)] = version
        elif version.fields["id"] == REMOVE_ALL_MESSAGES:
            merged.clear()
        else:
            merged.pop(version.fields["id"], None)
    return list(merged.values())


def difference(before: Any, after: Any) -> tuple[Any, Any]:
    """Both values as JSON, with dicts cut down to the entries that differ."""
    if not (isinstance(before, Mapping) and isinstance(after, Mapping)):
        return plain(before), plain(after)
    old: dict[str, Any] = {}
    new: dict[str, Any] = {}
    for name in {**before, **after}:
        if name not in after:
            old[str(name)] = plain(before[name])
        elif name not in before:
            new[str(name)] = plain(after[name])
        elif not same(before[name], after[name]):
            old[str(name)], new[str(name)] = difference(before[name], after[name])
    return old, new


def made_in_place(changes: list[Change], shared: bool) -> Iterator[Change]:
    doubt = ", unless a tool that ran beside it did" if shared else ""
    for change in changes:
        yield replace(change, summary=f"{change.summary} in place{doubt}", in_place=True)


def messages_in(value: Any) -> Iterator[BaseMessage]:
    """The messages in a tool's result or a state update, however they are wrapped."""
    if isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from messages_in(item)
    elif isinstance(update := getattr(value, "update", None), dict):
        yield from messages_in(update.get("messages"))
