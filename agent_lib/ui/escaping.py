"""Escaping for Streamlit's dialect of Markdown.

Backslashes are not enough. After parsing, Streamlit searches each text node for emoji codes, icons,
arrows and addresses. An empty directive in the middle of one ends the node and draws nothing, so
unlike a zero-width character it leaves no trace in copied text.
"""

import re

SPLIT = ":small[]"
LINE_BREAK = "\\\n"

_SPECIAL = re.compile(
    r"""
      (?P<code> :(?=[\w+-]++:|material/) )
    | (?P<arrow> (?<![-<>=~\w]) (?:<->|->|<-|--|>=|<=|~=) (?![-<>=~\w]) )
    | (?P<address> :(?=//) | (?<=www)\. | @ )
    | (?P<spaces> ^\ + | (?<=\ )\ + )
    | [\\`*{\[\]<>\#|~$&] | :(?!\ ) | !$ | ^[-+=]
    | (?<![a-z0-9])_ | _(?![a-z0-9])
    | (?P<number> ^[0-9]++[.)](?=\s|$) )
    """,
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)


def escape_line(line: str, *, links: bool = False, indent: bool = True) -> str:
    """`links` lets bare addresses become links. `indent` keeps spaces that HTML would collapse."""

    def escape(match: re.Match[str]) -> str:
        found = match[0]
        match match.lastgroup:
            case "code":
                return f"\\:{SPLIT}"
            case "arrow":
                return SPLIT.join(f"\\{character}" for character in found)
            case "address" if not links:
                return f"{SPLIT}\\." if found == "." else f"\\{found}{SPLIT}"
            case "spaces":
                return "&nbsp;" * len(found) if indent else found
            case _:
                return f"{found[:-1]}\\{found[-1]}"

    return _SPECIAL.sub(escape, line)
