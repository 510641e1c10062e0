"""The state that a run left, its context, and the long-term store."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from agent_lib.records import formats
from agent_lib.ui import shell
from agent_lib.ui.timeline import cards, charts
from agent_lib.ui.timeline.reading import Reading

_PAGE_VALUES = 20


def show(reading: Reading) -> None:
    state = shell.hookline().traces.state(reading.run.run_id)
    values = dict(state.values)
    files = values.pop("files") if _are_files(values.get("files")) else {}
    with st.container(gap="xsmall"):
        st.markdown("**State**, as the run left it")
        if values:
            writers = _writers(reading)
            labels = {name: _label(name, writers, name in state.rebuilt) for name in values}
            _show_values({labels[name]: value for name, value in values.items()}, "state")
        elif reading.run.origin == "recorded":
            st.caption("Your own script keeps this run's state. Select a hook for what it set.")
        elif not files:
            st.caption("It has no key besides the messages.")
        if files:
            st.markdown(f"**{formats.count(len(files), 'file')}** in the state")
            _show_values({path: file["content"] for path, file in files.items()}, "files")
        st.markdown("**Context**")
        if state.context:
            cards.show(cards.value("", state.context))
        else:
            st.caption("None was given. Pass one with `--context`, or set it in the chat.")
        st.markdown("**Long-term store**, as it is now")
        _show_store()


def _show_store() -> None:
    memories = shell.hookline().memories
    if not (total := sum(memories.namespaces().values())):
        st.caption("It is empty. An agent that brings a store of its own does not use this one.")
        return
    first = charts.page_of(range(total), _PAGE_VALUES, "store")[0]
    for memory in memories.list(limit=_PAGE_VALUES, offset=first):
        label = f"{'/'.join(memory.namespace)} · {memory.key} · {formats.age(memory.updated_at)}"
        cards.show(cards.value(label, memory.value))


def _show_values(values: Mapping[str, Any], name: str) -> None:
    page = charts.page_of(list(values.items()), _PAGE_VALUES, name)
    cards.show(*(cards.value(str(label), value) for label, value in page))


def _writers(reading: Reading) -> dict[str | None, dict[str, None]]:
    writers: dict[str | None, dict[str, None]] = {}
    for span in reading.tree.spans:
        for change in span.changes:
            if change.key and reading.tree.caller(span) is None:
                writers.setdefault(change.key, {})[span.name] = None
    return writers


def _label(name: str, writers: Mapping[str | None, Mapping[str, None]], rebuilt: bool) -> str:
    label = f"{name} · set by {', '.join(writers[name])}" if name in writers else name
    return f"{label} · its writes put together, without its reducer" if rebuilt else label


def _are_files(value: Any) -> bool:
    """A deep agent's files, by path."""
    return isinstance(value, dict) and all(
        isinstance(file, dict) and "content" in file for file in value.values()
    )
