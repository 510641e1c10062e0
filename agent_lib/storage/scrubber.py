"""Keeps keys, and what an agent's PII middleware removes, out of everything that is written."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from ahocorasick_rs import AhoCorasick
from pydantic import SecretStr

from agent_lib.records.messages import Withheld

T = TypeVar("T")

SECRET = Withheld("secret", "[SECRET]")
_SECRET_NAME = re.compile(
    r"(^|_)((API|ACCESS|SECRET|PRIVATE|AUTH)_?KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE
)
# Under any other name that ends in KEY, such as that of a project or of a stored object.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)([^\s/@]{1,200})@")
_ARGUMENT_BLOCKS = ("tool_use", "server_tool_use", "function_call", "function")
_IDENTIFIERS = frozenset({"id", "type", "tool_call_id", "call_id", "base64", "signature"})


@dataclass(frozen=True)
class Rule:
    kind: str
    message_types: frozenset[str]
    find: Callable[[str], Iterable[tuple[int, int, str]]]
    """The start, end and replacement of each value in a text."""


class Cut(NamedTuple):
    """A part of a text that is not to be stored."""

    start: int
    end: int
    withheld: Withheld
    inside_words: bool = True
    secret: str | None = None
    """The name by which `Scrubber.secrets` has the value."""


class Scrubber:
    """Learns values from the messages that a rule covers, then removes them wherever they appear.

    Tool arguments keep their PII, because the middleware leaves them alone and a reviewer must
    see what will run.
    """

    def __init__(self, rules: Sequence[Rule] = (), secrets: Iterable[str] = ()) -> None:
        self.rules = tuple(rules)
        keys = {f"model key {at}": key for at, key in enumerate(secrets) if _is_secret(key)}
        self.secrets = keys | _secrets_in(tuple(os.environ.items()))
        self._patterns = {
            value: Cut(0, len(value), SECRET, secret=name) for name, value in self.secrets.items()
        }
        self.learned = 0
        """Goes up whenever there is more to take out."""
        self._spared: set[str] = set()
        self._matcher: AhoCorasick | None = None
        self._indexed: list[Cut] = []
        self._lock = threading.Lock()

    def learn(self, fields: Mapping[str, Any], rules: Sequence[Rule] | None = None) -> None:
        """Note what the rules would remove from the message with these fields."""
        for rule in self.rules if rules is None else rules:
            if fields.get("type") in rule.message_types:
                for text in _texts(fields.get("content", "")):
                    for start, end, placeholder in rule.find(text):
                        self._add(text, start, end, Withheld(rule.kind, placeholder))

    def learn_keys(self, model: Any) -> None:
        """A hand-built graph's models are met only when they are called."""
        for key in keys_of(model):
            if key not in self._patterns and _is_secret(key):
                self._add(key, 0, len(key), SECRET)

    def spare(self, value: Any) -> None:
        """Keep these strings whole: they are the agent's state or context, which it relies on."""
        if not self.rules:
            return
        if isinstance(value, str):
            self._spared.add(value)
        elif isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self.spare(item)

    def cuts(self, text: str, *, pii: bool = True, spare: bool = True) -> list[Cut]:
        """What to take out of a text that `encodable` gave, in order and not overlapping."""
        if not self._patterns:
            return []
        with self._lock:
            if self._matcher is None:
                self._matcher = AhoCorasick(list(self._patterns))
                self._indexed = list(self._patterns.values())
            matches = self._matcher.find_matches_as_indexes(text, overlapping=True)
            indexed = self._indexed
        if not matches:
            return []
        pii = pii and not (spare and text in self._spared)
        found = [
            cut._replace(start=at + cut.start, end=at + cut.end)
            for index, at, _ in matches
            if (cut := indexed[index]).secret or pii
        ]
        cuts: list[Cut] = []
        for cut in sorted(found, key=lambda cut: (cut.start, -cut.end)):
            done = cuts[-1].end if cuts else 0
            if cut.end > done and (cut.inside_words or not _inside_word(text, cut.start, cut.end)):
                cuts.append(cut if cut.start >= done else Cut(done, cut.end, cut.withheld))
        return cuts

    def text(self, text: str, *, pii: bool = True) -> str:
        text = encodable(text)
        cuts = self.cuts(text, pii=pii)
        return "".join(spliced(text, cuts, lambda cut: cut.withheld.placeholder)) if cuts else text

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
        value = encodable(text[start:end])
        if not value.strip():
            return
        # A short number turns up by chance, so it counts only among the words it was found in.
        margin = 8 if len(value) < 6 and not any(map(str.isalpha, value)) else 0
        offset = min(start, margin)
        pattern = encodable(text[start - offset : end + margin])
        # "Ann" must not be cut out of "Announce", unless the rule did so.
        inside_words = len(value) >= 12 or _inside_word(text, start, end)
        with self._lock:
            known = self._patterns.get(pattern)
            if known is None or (inside_words and not known.inside_words):
                self._patterns[pattern] = Cut(offset, offset + len(value), withheld, inside_words)
                self._matcher = None
                self.learned += 1


def keys_of(model: Any) -> list[str]:
    return [field.get_secret_value() for field in vars(model).values() if type(field) is SecretStr]


def encodable(text: str) -> str:
    """Half a surrogate pair, which a model can produce, cannot be stored."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def spliced(text: str, cuts: Sequence[Cut], stand_in: Callable[[Cut], T]) -> Iterator[str | T]:
    done = 0
    for cut in cuts:
        yield text[done : cut.start]
        yield stand_in(cut)
        done = cut.end
    yield text[done:]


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
def _secrets_in(environment: tuple[tuple[str, str], ...]) -> dict[str, str]:
    found = {}
    for name, value in environment:
        if _SECRET_NAME.search(name) or (name.endswith("_KEY") and _RANDOM.fullmatch(value)):
            found[name] = value
        elif name.upper().endswith(("_TOKENS", "_API_KEYS")):
            listed = (part for part in re.split(r"[\s,:]", value) if len(part) >= 32)
            found |= {f"{name} {at}": part for at, part in enumerate(listed)}
        elif match := _URL_PASSWORD.search(value):
            found[name] = match[2]
    return {name: value for name, value in found.items() if _is_secret(value)}


def _is_secret(value: str) -> bool:
    # Placeholders such as "ollama", "not-needed" or "postgres" are also ordinary words.
    if len(value) < 8 or value.isdigit() or value.startswith(("/", "~/")) or not value.isascii():
        return False
    return len(value) >= 12 or any(letter.isdigit() for letter in value)
