"""LangChain's PII detectors, made to see what touches Chinese or other non-Latin text."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from langchain.agents.middleware import pii
from langchain.agents.middleware.pii import PIIMatch

_FOREIGN = re.compile(r"[^\x00-\u024f０-９]")
# Bounded, since the library's pattern takes quadratic time on a long run of "a.a.a".
_EMAIL = re.compile(r"\b[\w.%+-]{1,254}+@[A-Za-z0-9.-]{1,253}\.[A-Za-z]{2,}\b", re.ASCII)
_CARD = re.compile(
    r"(?<![\d.])(?:[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}\1\d{3}|3\d{3}[ -]\d{6}[ -]\d{4,5}"
    r"|[2-6]\d{13,18})(?!\d)"
)


def _emails(text: str) -> list[PIIMatch]:
    return [_match("email", match) for match in _EMAIL.finditer(text)] if "@" in text else []


def _cards(text: str) -> list[PIIMatch]:
    """The library knows only 16 digits. American Express has 15, and UnionPay up to 19."""
    found = [_match("credit_card", m) for m in _CARD.finditer(text) if _checks_out(m[0])]
    taken = {index for match in found for index in range(match["start"], match["end"])}
    sixteen = pii.detect_credit_card(text)
    return found + [m for m in sixteen if taken.isdisjoint(range(m["start"], m["end"]))]


def _match(pii_type: str, match: re.Match[str]) -> PIIMatch:
    return PIIMatch(type=pii_type, value=match[0], start=match.start(), end=match.end())


def _checks_out(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


DETECTORS: dict[str, Callable[[str], list[PIIMatch]]] = {
    "email": _emails,
    "credit_card": _cards,
    "ip": pii.detect_ip,
    "mac_address": pii.detect_mac_address,
    "url": pii.detect_url,
}


@dataclass(frozen=True)
class PiiDetector:
    """For `PIIMiddleware(detector=...)`.

    The library's patterns need a word boundary, and Python sees none between 是 and a letter.
    Blanking such characters, one for one, gives it the boundary and keeps every position.
    """

    pii_type: str

    def __call__(self, text: str) -> list[PIIMatch]:
        return DETECTORS[self.pii_type](text if text.isascii() else _FOREIGN.sub(" ", text))
