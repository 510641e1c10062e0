"""A structured response, drawn as a card."""

import json
from typing import Any

import streamlit as st

from agent_lib.ui.text import plain

_SHOWN = 50
_CHARACTERS = 5_000


def structured_card(value: Any) -> None:
    """`value` is JSON data, such as a run's `structured_response`."""
    with st.container(border=True, gap="xsmall"):
        st.caption(":material/data_object: Structured response")
        if isinstance(value, dict):
            fields = dict(list(value.items())[:_SHOWN])
            if isinstance(fields.get("title"), str):
                st.markdown(f"##### {_inline(' '.join(fields.pop('title').split()))}")
            for name, field in fields.items():
                _field(str(name), field)
        with st.expander("JSON", expanded=not isinstance(value, dict), type="compact"):
            st.code(json.dumps(value, indent=2, ensure_ascii=False, default=str), "json")


def _field(name: str, value: Any) -> None:
    label = f"**{plain(' '.join(name.replace('_', ' ').split()).capitalize() or '?')}**"
    if isinstance(value, list) and value:
        items = [f"- {_inline(item)}" for item in value[:_SHOWN]]
        if len(value) > _SHOWN:
            items.append(f"- and {len(value) - _SHOWN:,} more, in the JSON below")
        st.markdown("\n".join([label, "", *items]))
    else:
        st.markdown(f"{label}: {_inline(value)}")


def _inline(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return plain(text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…")
