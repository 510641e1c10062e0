"""Keeps keys, and what an agent's PII middleware removes, out of everything that is written."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ahocorasick_rs import AhoCorasick, MatchKind

from agent_lib.records.messages import Withheld

_SECRET = Withheld("secret", "[SECRET]")
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)([^\s/@]{1,200})@")
_ARGUMENT_BLOCKS = ("tool_use", "server_tool_use", "function_call", "function")
_IDENTIFIERS = frozenset({"id", "type", "tool_call_id", "call_id", "base64", "signature"})


@dataclass(frozen=True)
class Rule:
    kind: str
    message_types: frozenset[str]
    find: Callable[[str], Iterable[tuple[int, int, str]]]
    """The start, end and replacement of each value in a text."""


class Scrubber:
    """Learns values from the messages that a rule covers, then removes them wherever they appear.

    Tool arguments keep their PII, because the middleware leaves them alone and a reviewer must
    see what will run.
    """

    def __init__(self, rules: Sequence[Rule] = (), secrets: Iterable[str] = ()) -> None:
        self.rules = tuple(rules)
        self._values: dict[str, Withheld] = dict.fromkeys(
            filter(_is_secret, [*secrets, *_secrets_in(tuple(os.environ.items()))]), _SECRET
        )
        self._inside_words: set[str] = set(self._values)
        self._spared: set[str] = set()
        self._matcher: AhoCorasick | None = None
        self._lock = threading.Lock()

    def learn(self, fields: Mapping[str, Any], rules: Sequence[Rule] | None = None) -> None:
        """Note what the rules would remove from the message with these fields."""
        for rule in self.rules if rules is None else rules:
            if fields.get("type") in rule.message_types:
                for text in _texts(fields.get("content", "")):
                    for start, end, placeholder in rule.find(text):
                        self._add(text, start, end, Withheld(rule.kind, placeholder))

    def spare(self, value: Any) -> None:
        """Keep these strings whole: they are the agent's state or context, which it relies on."""
        if not self.rules:
            return
        if isinstance(value, str):
            self._spared.add(value)
        elif isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self.spare(item)

    def text(self, text: str, *, pii: bool = True, found: set[Withheld] | None = None) -> str:
        if not text.isascii():
            text = text.encode(errors="replace").decode()
        if not self._values:
            return text
        with self._lock:
            if self._matcher is None:
                self._matcher = AhoCorasick(list(self._values), MatchKind.LeftmostLongest)
            matches = self._matcher.find_matches_as_indexes(text)
        parts: list[str] = []
        done = 0
        for _, start, end in matches:
            value = text[start:end]
            withheld = self._values[value]
            if withheld is not _SECRET and (not pii or (found is None and text in self._spared)):
                continue
            if value in self._inside_words or not _inside_word(text, start, end):
                parts += [text[done:start], withheld.placeholder]
                done = end
                if found is not None:
                    found.add(withheld)
        return "".join([*parts, text[done:]]) if parts else text

    def error(self, text: str) -> str:
        """Errors quote connection strings, whose passwords are then withheld everywhere."""
        for match in _URL_PASSWORD.finditer(text):
            self._add(text, *match.span(), Withheld("password", f"{match[1]}[SECRET]@"))
        return self.text(text)

    def value(self, value: Any, *, pii: bool = True) -> Any:
        """A scrubbed copy of JSON-like data."""
        if isinstance(value, str):
            return self.text(value, pii=pii)
        if isinstance(value, dict):
            return {
                self.value(name, pii=pii): self.value(item, pii=pii and covers(value, name))
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, pii=pii) for item in value]
        return value

    def _add(self, text: str, start: int, end: int, withheld: Withheld) -> None:
        value = text[start:end].encode(errors="replace").decode()
        if not value.strip():
            return
        with self._lock:
            if value not in self._values:
                self._values[value] = withheld
                self._matcher = None
            # A short value such as "42" must not be cut out of "1420" unless the rule did so.
            if len(value) >= 12 or _inside_word(text, start, end):
                self._inside_words.add(value)


def covers(parent: Mapping[Any, Any], name: Any) -> bool:
    """Whether PII is removed from this entry of a dict: not from identifiers or tool arguments."""
    if name == "args":
        return "name" not in parent
    kind = parent.get("type")
    if not isinstance(kind, str):
        return True
    return name not in _IDENTIFIERS and kind not in _ARGUMENT_BLOCKS


def _texts(content: Any) -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        text = block.get("text") if isinstance(block, dict) else block
        if isinstance(text, str):
            yield text


def _inside_word(text: str, start: int, end: int) -> bool:
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return any(letter.isascii() and letter.isalnum() for letter in neighbours)


@lru_cache(maxsize=1)
def _secrets_in(environment: tuple[tuple[str, str], ...]) -> list[str]:
    named = [value for name, value in environment if _SECRET_NAME.search(name)]
    return named + [match[2] for _, value in environment for match in _URL_PASSWORD.finditer(value)]


def _is_secret(value: str) -> bool:
    # Placeholders such as "ollama", "not-needed" or "postgres" are also ordinary words.
    if len(value) < 8 or value.isdigit() or value.startswith(("/", "~/")) or not value.isascii():
        return False
    return len(value) >= 12 or any(letter.isdigit() for letter in value)
