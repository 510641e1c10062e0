"""Rewrites a model's Markdown as Markdown in which Streamlit finds nothing of its own.

The text is parsed and written out afresh with every piece of prose escaped, so only the constructs
named here reach the page.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from agent_lib.ui.escaping import LINE_BREAK, SPLIT, escape_line
from agent_lib.ui.formulas import formulas

_MAX_NESTING = 40
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TASK = re.compile(r"^\\\[([ xX])\\\] ")
_ALIGNMENTS = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


def _flush_long_text(state: StateInline, silent: bool) -> bool:
    # The parser copies its pending text for each character that it adds.
    if not silent and len(state.pending) > 1000 and not state.pending.endswith(" "):
        state.pushPending()
    return False


_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
_PARSER.enable(["table", "strikethrough"]).use(formulas)
_PARSER.inline.ruler.before("text", "flush_long_text", _flush_long_text)


def rewrite(text: str) -> str | None:
    """`None` if the text nests so deeply that the parser would drop some of it."""
    tokens = _PARSER.parse(text)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return None
    # Inline tokens stay flat: emphasis can nest deeper than Python can recurse.
    for token in tokens:
        token.meta["inline"], token.children = token.children, None
    return _blocks(SyntaxTreeNode(tokens).children)


def _blocks(nodes: Sequence[SyntaxTreeNode], gap: str = "\n\n") -> str:
    return gap.join(map(_block, nodes))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph":
            return _prose(node)
        case "heading":
            return f"{'#' * int(node.tag[1])} {_prose(node, line_break=' ')}"
        case "blockquote":
            return "> " + _blocks(node.children).replace("\n", "\n> ")
        case "bullet_list" | "ordered_list":
            return _list(node)
        case "table":
            return "\n".join(_table(node))
        case "hr":
            return "___"
        case "formula_block":
            return _fenced(node.content, "$", 2)
        case _:
            return _code(node)


def _code(node: SyntaxTreeNode) -> str:
    code = node.content.removesuffix("\n")
    language = re.split(r"[^\w+#-]", node.info.strip())[0].lower()
    if language == "math":
        return _fenced(code, "$", 2)
    # Streamlit would draw the diagram, and a diagram can hold images and links.
    return _fenced(code, "`", 3, "text" if language.startswith("mermaid") else language)


def _fenced(content: str, mark: str, least: int, language: str = "") -> str:
    fence = _fence(content, mark, least)
    return f"{fence}{language}\n{content}\n{fence}"


def _fence(content: str, mark: str, least: int) -> str:
    longest = max(map(len, re.findall(f"[{mark}]+", content)), default=0)
    return mark * max(least, longest + 1)


def _list(node: SyntaxTreeNode) -> str:
    blocks = [block for item in node.children for block in item.children]
    tight = all(block.hidden for block in blocks if block.type == "paragraph")
    gap = "\n" if tight else "\n\n"
    items = []
    for item in node.children:
        marker = f"{item.info}{item.markup} "
        body = _TASK.sub(r"[\1] ", _blocks(item.children, gap))
        items.append(marker + body.replace("\n", "\n" + " " * len(marker)))
    return gap.join(items)


def _table(node: SyntaxTreeNode) -> Iterator[str]:
    for section in node.children:
        for row in section.children:
            cells = (_prose(cell, line_break=" ", cell=True) for cell in row.children)
            yield f"| {' | '.join(cells)} |"
            if section.type == "thead":
                styles = (str(cell.attrs.get("style")) for cell in row.children)
                yield f"| {' | '.join(_ALIGNMENTS.get(style, '---') for style in styles)} |"


def _prose(node: SyntaxTreeNode, line_break: str = LINE_BREAK, cell: bool = False) -> str:
    parts: list[str] = []
    target = None
    for token in node.children[0].meta["inline"] or ():
        match token.type:
            case "text":
                parts.append(_text(token.content))
            case "softbreak" | "hardbreak":
                parts.append(line_break)
            case "code_inline":
                _append_span(parts, _code_span(token.content, cell))
            case "formula":
                _append_span(parts, _formula_span(token.content, cell))
            case "link_open":
                target = str(token.attrs["href"])
                parts.append("[" if _WEB_ADDRESS.match(target) else "")
            case "link_close":
                parts.append(_link_end(target or ""))
                target = None
            case "image":
                parts.append(_image(token, in_link=target is not None))
            case _:
                parts.append(token.markup)
    # Leading spaces would shift what follows out of its list item.
    return "".join(parts).strip(" ") or SPLIT


def _text(text: str) -> str:
    return escape_line(re.sub(r"[ \t\r\n]+", " ", text), links=True, indent=False)


def _append_span(parts: list[str], span: str) -> None:
    # Two fences that touch would read as one longer fence.
    if parts and parts[-1].endswith(span[0]):
        parts.append(SPLIT)
    parts.append(span)


def _code_span(code: str, cell: bool) -> str:
    # Streamlit respells `:material/` even in code, and in a cell `\|` cannot be written whole.
    pieces = re.split(r"(?<=:material)(?=/)" + (r"|(?<=\\)(?=\|)" if cell else ""), code)
    spans = []
    for piece in pieces:
        fence = _fence(piece, "`", 1)
        padding = " " if piece.strip(" ") and {piece[0], piece[-1]} & {"`", " "} else ""
        content = piece.replace("|", "\\|") if cell else piece
        spans.append(f"{fence}{padding}{content}{padding}{fence}")
    return SPLIT.join(spans)


def _formula_span(formula: str, cell: bool) -> str:
    formula = " ".join(formula.split())
    if cell:
        formula = formula.replace("\\|", "\\Vert ").replace("|", "\\vert ")
    fence = _fence(formula, "$", 2)
    return f"{fence} {formula} {fence}"


def _link_end(target: str) -> str:
    if not _WEB_ADDRESS.match(target):
        return f" ({_text(target)})" if target else ""
    escaped = re.sub(r"[&$]|(?<=:material)/", r"\\\g<0>", quote(target, safe="%/:?#@!$&'()*+,;=[]"))
    return f"](<{escaped}>)"


def _image(token: Token, in_link: bool) -> str:
    label = _text(f"Image: {token.content}" if token.content else "Image")
    source = str(token.attrs["src"])
    if in_link or not _WEB_ADDRESS.match(source):
        return f"\\[{label}\\]"
    return f"[{label}{_link_end(source)}"
