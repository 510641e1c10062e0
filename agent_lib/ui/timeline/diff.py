"""Two texts as one, in HTML, with what was taken out struck through and what was put in marked."""

import html
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from agent_lib.records.messages import Withheld
from agent_lib.tracing.gists import alike
from agent_lib.ui.text import visible

Piece = tuple[Literal["same", "del", "ins"], str]

# Scripts from U+2E80 on have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]+|\s+|.", re.DOTALL)
_MOST_PAIRS = 400_000
_CONTEXT = 160
_SHOWN = 1200
_LONGEST = 100_000


def pieces(before: str, after: str) -> Iterator[Piece]:
    """Compares lines, and then the words of the lines that differ."""
    for same, old, new in _blocks(before.splitlines(True), after.splitlines(True)):
        words = [(True, old, new)] if same else _blocks(_WORD.findall(old), _WORD.findall(new))
        for equal, removed, added in words:
            found: list[Piece] = [("same", added)] if equal else [("del", removed), ("ins", added)]
            yield from (piece for piece in found if piece[1])


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[bool, str, str]]:
    start = alike(old, new)
    end = alike(old[start:][::-1], new[start:][::-1])
    head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    yield True, head, head
    # Matching takes quadratic time, and between unrelated texts it finds only spaces and "the".
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    if len(old) * len(new) > _MOST_PAIRS or matcher.ratio() < 0.55:
        yield False, "".join(old), "".join(new)
    else:
        for tag, a, b, c, d in matcher.get_opcodes():
            yield tag == "equal", "".join(old[a:b]), "".join(new[c:d])
    yield True, tail, tail


def diff_html(before: str, after: str, redacted: Sequence[Withheld] = ()) -> str:
    """`redacted` values were never stored, so only their kind can be shown in their place."""
    merged: list[Piece] = []
    for kind, text in pieces(before, after):
        if merged and merged[-1][0] == kind:
            text = merged.pop()[1] + text
        merged.append((kind, text))
    return "".join(
        _unchanged(text, redacted) if kind == "same" else f"<{kind}>{text_html(text)}</{kind}>"
        for kind, text in merged
    )


def text_html(text: str) -> str:
    """Text as typed. The rest of a long one is a click away."""
    if len(text) <= _SHOWN * 1.25:
        return escape(text)
    return escape(text[:_SHOWN]) + _folded(text[_SHOWN:], "more")


def escape(text: str) -> str:
    return html.escape(visible(text))


def _unchanged(text: str, redacted: Sequence[Withheld]) -> str:
    kinds = {each.placeholder: each.kind for each in redacted if each.placeholder}
    parts = re.split(f"({'|'.join(map(re.escape, kinds))})", text) if kinds else [text]
    return "".join(
        f"<del>{escape(kinds[part])}, not stored</del><ins>{escape(part)}</ins>"
        if at % 2
        else _context(part)
        for at, part in enumerate(parts)
    )


def _context(text: str) -> str:
    if len(text) <= _CONTEXT * 4:
        return escape(text)
    middle = _folded(text[_CONTEXT:-_CONTEXT], "unchanged")
    return escape(text[:_CONTEXT]) + middle + escape(text[-_CONTEXT:])


def _folded(text: str, adjective: str) -> str:
    body = escape(text[:_LONGEST])
    if len(text) > _LONGEST:
        body += f"<i>… and {len(text) - _LONGEST:,} more, which are in the download</i>"
    return f"<details><summary>{len(text):,} {adjective} characters</summary>{body}</details>"
