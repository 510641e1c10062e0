"""Token counts estimated without a tokenizer, from the kinds of character in a text.

One rate for all characters suits English and makes Chinese look three times too small.
"""

import json
import string
from collections.abc import Mapping
from typing import Any

from agent_lib.records.messages import Message
from agent_lib.tracing.gists import call_text

_LETTER = 0.22
_SYMBOL = 0.55
# For each byte of UTF-8 past the first: 0.4 for a Cyrillic letter, 0.8 for a Chinese character.
_EXTRA_BYTE = 0.4
_FRAMING = 4
_LETTERS = (string.ascii_letters + " ").encode()


def text_tokens(text: str) -> int:
    narrow = text.encode("ascii", errors="ignore")
    symbols = len(narrow.translate(None, _LETTERS))
    extra_bytes = len(text.encode(errors="surrogatepass")) - len(text)
    tokens = (len(narrow) - symbols) * _LETTER + symbols * _SYMBOL + extra_bytes * _EXTRA_BYTE
    return max(round(tokens), bool(text))


def message_tokens(message: Message) -> int:
    """Images and files are left out: what they cost depends on the provider alone."""
    return _FRAMING + text_tokens(message.text + "".join(map(call_text, message.tool_calls)))


def schema_tokens(tool: Mapping[str, Any]) -> int:
    # Providers show a model its tools in a notation that has few of JSON's quotes.
    text = json.dumps(tool, ensure_ascii=False, separators=(",", ":"), default=repr)
    return text_tokens(text.replace('"', ""))
