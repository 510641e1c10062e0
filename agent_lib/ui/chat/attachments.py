"""Drawing a message's content blocks. The browser is never given an address to fetch."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from PIL import Image, ImageOps

from agent_lib.records.attachments import Attachment, Kind, base64_of, kind_of, name_of
from agent_lib.records.wording import excerpt
from agent_lib.ui.text import plain

_THUMBNAIL = (480, 240)
_ICONS: dict[Kind, str] = {
    "image": ":material/image:",
    "pdf": ":material/picture_as_pdf:",
    "text": ":material/description:",
    "other": ":material/attach_file:",
}


def show_blocks(blocks: Sequence[dict[str, Any]], key: str | None) -> None:
    for number, block in enumerate(blocks):
        kind, name = kind_of(block), name_of(block)
        label = plain(excerpt(name, 60))
        if kind == "text" or base64_of(block):
            if key is None:
                st.caption(f"{_ICONS[kind]} {label}")
                continue
            if kind == "image" and (picture := _thumbnail(f"{key}_{number}", block)):
                st.image(picture, alt=name, output_format="PNG")
            st.download_button(
                label,
                partial(_data, block),
                name,
                "application/octet-stream",
                key=f"{key}_file_{number}",
                on_click="ignore",
                icon=_ICONS[kind],
                size="small",
            )
        # Providers repeat a reply's tool calls among its blocks, and those are drawn as steps.
        elif block.get("type") not in ("tool_use", "tool_call", "function_call"):
            st.caption(f"{_ICONS[kind]} {label} (not shown here)")


def _data(block: dict[str, Any]) -> bytes:
    attachment = Attachment.of_block(block)
    return attachment.data if attachment else b""


@st.cache_data(max_entries=64, ttl=600, show_spinner=False)
def _thumbnail(key: str, _block: dict[str, Any]) -> bytes | None:
    """Drawn afresh from the pixels, so that an SVG or a damaged file never reaches the page."""
    buffer = io.BytesIO()
    try:
        with Image.open(io.BytesIO(_data(_block)), formats=("PNG", "JPEG", "GIF", "WEBP")) as image:
            image.thumbnail(_THUMBNAIL)
            ImageOps.exif_transpose(image).convert("RGBA").save(buffer, "PNG")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return buffer.getvalue()
