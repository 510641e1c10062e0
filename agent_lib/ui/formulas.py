r"""Markdown-it rules for formulas as models write them: `$…$`, `$$…$$`, `\(…\)` and `\[…\]`.

No pattern reads past the next opening delimiter, so unclosed ones cost linear time.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_INLINE = re.compile(
    r"""
      \$\$ ( (?:[^$\\`]|\\.)++ ) \$\$
    | \\\[ ( (?:[^\\]|\\[^\[\]])++ ) \\\]
    | \\\( ( (?:[^\\]|\\[^()])++ ) \\\)
    # A price has no closing dollar that hugs it and is not the start of something else.
    | (?<![A-Za-z0-9$]) \$ (?!\s) ( (?:[^$\\`\n]|\\.)++ ) (?<![\s(]) \$ (?![A-Za-z0-9\\$])
    """,
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"$$": "$$", "\\[": "\\]"}


def formulas(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "formula", _inline)
    parser.block.ruler.before("fence", "formula_block", _block, {"alt": ["paragraph"]})


def _inline(state: StateInline, silent: bool) -> bool:
    match = _INLINE.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    if not silent:
        state.push("formula", "math", 0).content = next(filter(None, match.groups()))
    state.pos = match.end()
    return True


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    opener = line(first)[:2]
    if opener not in _CLOSERS or state.is_code_block(first):
        return False
    lines = []
    for number in range(first, end):
        if state.sCount[number] < state.blkIndent:
            return False
        text = line(number)[2:] if number == first else line(number)
        body, closer, rest = text.partition(_CLOSERS[opener])
        if rest.strip() or (number > first and (not text or body.startswith(opener))):
            return False
        lines.append(body)
        if closer:
            if not silent:
                state.push("formula_block", "math", 0).content = "\n".join(lines).strip()
                state.line = number + 1
            return True
    return False
