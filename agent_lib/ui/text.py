"""Text from users, models and tools, made safe for each place where it is shown."""

import html
import re

import regex

from agent_lib.ui.escaping import LINE_BREAK, SPLIT, escape_line
from agent_lib.ui.markdown import rewrite

_NEWLINE = re.compile(r"\r\n?|\n")
_HIDDEN = regex.compile(
    r"""
    # A selector or a joiner that is part of an emoji can be seen in that emoji.
    (?! (?<=\p{Extended_Pictographic}) \uFE0F
      | (?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?) \u200D \p{Extended_Pictographic}
      | [\t\n] | \r\n )
    [\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]
    """,
    regex.VERBOSE,
)


def plain(text: str) -> str:
    """Markdown that shows `text` as typed, in `st.markdown` or any label.

    Shorten the text first, not the result. Places that take no Markdown (`st.text`, `st.code`,
    dataframes, the options of a selectbox) need no escaping.
    """
    lines = [escape_line(line.expandtabs(4)) for line in _NEWLINE.split(_encodable(text))]
    if len(lines) > 1 and not lines[-1].strip():
        lines[-1] = SPLIT
    return LINE_BREAK.join(lines)


def answer_markdown(text: str) -> str:
    """A model's answer for `st.markdown`, with its formatting, code, tables, links and formulas.

    Streamlit's directives and HTML show as text, and an image becomes a link. While streaming,
    pass all of the answer so far.
    """
    rewritten = rewrite(_encodable(text))
    return plain(text) if rewritten is None else rewritten


def visible(text: str) -> str:
    """`text` with each control, invisible or direction-changing character spelt out: ⟦U+202E⟧."""
    return _HIDDEN.sub(lambda match: f"⟦U+{ord(match[0]):04X}⟧", text)


def chart_text(text: str) -> str:
    """`text` for a Plotly label, title or hover, which read tags, `%{fields}` and `$formulas$`."""
    escaped = html.escape(visible(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")
    return _NEWLINE.sub("<br>", escaped)


def _encodable(text: str) -> str:
    # Half of a surrogate pair cannot be sent to the browser.
    return text.encode(errors="replace").decode()
