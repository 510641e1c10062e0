"""An estimate of tokens that also holds for Chinese, Japanese and Korean."""

import math
import re
from collections.abc import Iterable

from langchain_core.messages import AIMessage, MessageLikeRepresentation, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately

_DENSE = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef\U00020000-\U0003134f]+")


def count_tokens(messages: Iterable[MessageLikeRepresentation]) -> int:
    """LangChain's estimate, but with a token for each such character, where it gives a quarter."""
    listed = convert_to_messages(messages)
    texts: list[str] = [message.text for message in listed]
    texts += [str(m.tool_calls) for m in listed if isinstance(m, AIMessage) and m.tool_calls]
    dense = sum(len(run) for text in texts if not text.isascii() for run in _DENSE.findall(text))
    return count_tokens_approximately(listed) + math.ceil(dense * 0.75)
