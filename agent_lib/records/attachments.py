"""Files sent with a message, to and from LangChain's standard content blocks."""

import base64
import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from agent_lib.records.errors import InvalidInput
from agent_lib.records.wording import excerpt

Kind = Literal["image", "pdf", "text", "other"]

# What providers take, told by content: a file's name often says something else.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-",
}
# `ChatOpenAI` refuses `text-plain` blocks and passes extra keys on, so the name goes in the text.
_OPENING = re.compile(r'<attachment name="([^"\n]*)">\n')
_CLOSING = "\n</attachment>"


@dataclass(frozen=True)
class Attachment:
    name: str
    mime_type: str
    data: bytes

    @classmethod
    def of_file(cls, name: str, data: bytes) -> Self:
        name = excerpt(name, 200) or "attachment"
        if not data:
            raise InvalidInput(f"{name} is empty.")
        for mime_type, signature in _SIGNATURES.items():
            if re.match(signature, data):
                return cls(name, mime_type, data)
        try:
            if "\0" not in (text := data.decode("utf-8-sig")):
                return cls(name, "text/plain", text.encode())
        except UnicodeDecodeError:
            pass
        raise InvalidInput(
            f"{name} is not a PNG, JPEG, GIF or WebP image, a PDF or UTF-8 text. "
            "Save it as one of these."
        )

    @classmethod
    def of_block(cls, block: Mapping[str, Any]) -> Self | None:
        """None if the block holds no file of its own, as one that gives a URL does not."""
        if opening := _text_opening(block):
            text = block["text"][opening.end() : -len(_CLOSING)]
            return cls(html.unescape(opening[1]), "text/plain", text.encode())
        if (encoded := base64_of(block)) is None:
            return None
        try:
            data = base64.b64decode(encoded, validate=True)
        except ValueError:
            return None
        return cls(name_of(block), str(block.get("mime_type")), data)

    def block(self) -> dict[str, Any]:
        if self.mime_type == "text/plain":
            opening = f'<attachment name="{html.escape(self.name)}">\n'
            return {"type": "text", "text": f"{opening}{self.data.decode()}{_CLOSING}"}
        return {
            "type": "image" if self.mime_type.startswith("image/") else "file",
            "base64": base64.b64encode(self.data).decode(),
            "mime_type": self.mime_type,
            "extras": {"filename": self.name},
        }


def base64_of(block: Mapping[str, Any]) -> str | None:
    """Also from a data URL in OpenAI's form, which is how many tools return an image."""
    if isinstance(encoded := block.get("base64"), str):
        return encoded
    url = block.get("image_url")
    url = url.get("url") if isinstance(url, dict) else url
    return url.partition(",")[2] if isinstance(url, str) and url.startswith("data:") else None


def kind_of(block: Mapping[str, Any]) -> Kind:
    if block.get("type") in ("image", "image_url"):
        return "image"
    if block.get("mime_type") == "application/pdf":
        return "pdf"
    return "text" if _text_opening(block) else "other"


def name_of(block: Mapping[str, Any]) -> str:
    if opening := _text_opening(block):
        return html.unescape(opening[1])
    extras = block.get("extras")
    name = extras.get("filename") if isinstance(extras, dict) else None
    return excerpt(str(name or block.get("type") or "attachment"), 200)


def _text_opening(block: Mapping[str, Any]) -> re.Match[str] | None:
    text = block.get("text")
    if block.get("type") == "text" and isinstance(text, str) and text.endswith(_CLOSING):
        return _OPENING.match(text)
    return None
