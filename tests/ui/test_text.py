import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from agent_lib.ui.escaping import SPLIT
from agent_lib.ui.text import answer_markdown, plain, visible
from tests.support.browser import Dashboard, settle
from tests.support.dashboard import streamlit_run

# Another origin, on a loopback port where nothing listens.
ELSEWHERE = "http://127.0.0.1:9/a.png"
STREAMLIT_SYNTAX = [
    ":red[warm] :blue-badge[b] :small[s] :help[h] :color[c]{foreground='red'} :unknown[kept]",
    ":smile: :+1: :-1: :material/home: :material_home: :streamlit: 12:30:45 a::b",
    "a -> b <- c <-> d -- e >= f <= g ~= h",
    ":::note",
    "::leaf[x]",
    "$5 and $10, US$7, $HOME/$USER, $5-$10",
    f"<img src='x'> <script>alert(1)</script> <b>bold</b> <iframe src='{ELSEWHERE[:4]}'>",
]
MARKDOWN_SYNTAX = [
    f"![i]({ELSEWHERE}) [l]({ELSEWHERE}) <{ELSEWHERE}> {ELSEWHERE} www.example.com a@example.com",
    "# h\n- a\n+ b\n1. c\n2) d\n> q\n===\n---\n\n    code\n```\nx\n```",
    "*a* **b** _c_ __d__ ~~e~~ `f` $x$ $$y$$ \\(z\\) &amp; &#35; [^1] send_email C:\\dir\\",
    "a | b\n-|-\n1 | 2",
    "\n  two  spaces\n\n\n你好，世界 👩‍💻\n",
]
PIECES = [
    *"\\`*_{}[]()<>#+-=.!|~$&:@/\n ",
    *["\n", " ", "a", "1", "www", "http://", "x.com", "smile", "red", "material", "中", "\n\n"],
    *[":red[", ":smile:", ":material/home:", "->", "![", "](", "```", "**", "$$", "- ", "> "],
    *["1. ", "|a|b|\n|-|-|\n|", "\\(", "\\)", "\\[", "\\]", ELSEWHERE, "<b>", "&#58;", "    "],
]
STREAMLIT_ELEMENTS = "img, [role=img], .stMarkdownColoredText, .stMarkdownBadge, iframe, b"


def random_texts(count):
    chance = random.Random(0)
    return [f"x{''.join(chance.choices(PIECES, k=chance.randint(1, 30)))}x" for _ in range(count)]


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    options = streamlit_run(Path(__file__).with_name("text_app.py"))
    with Dashboard("--server.address", "127.0.0.1", cwd=folder, **options) as server:
        yield server


@pytest.fixture
def show(dashboard, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def shown(how, *texts):
        (dashboard.cwd / "sample.json").write_text(json.dumps([how, texts]))
        page.goto(dashboard.url)
        page.get_by_text("The end").or_(page.get_by_role("alert")).wait_for()
        settle(page)
        return page.locator("[class*=st-key-sample-] [data-testid=stMarkdownContainer]")

    yield shown
    assert [url for url in requested if not url.startswith(dashboard.url)] == []


def lines(text):
    return [line.replace("\xa0", " ").rstrip() for line in text.rstrip().split("\n")]


@pytest.mark.parametrize("how", ["markdown", "label"])
def test_plain_text_shows_as_typed(show, how):
    texts = STREAMLIT_SYNTAX + MARKDOWN_SYNTAX + random_texts(120)
    shown = show(how, *texts)
    assert list(map(lines, shown.all_inner_texts())) == list(map(lines, texts))
    assert shown.locator(":not(p, br, span:empty)").count() == 0


def test_an_answer_cannot_use_streamlit_syntax_or_html(show):
    shown = show("answer", *STREAMLIT_SYNTAX)
    assert shown.all_inner_texts() == STREAMLIT_SYNTAX
    assert shown.locator(":not(p, span:empty)").count() == 0


def test_no_answer_draws_an_image_or_a_directive(show):
    shown = show("answer", *MARKDOWN_SYNTAX, *random_texts(200))
    assert shown.locator(STREAMLIT_ELEMENTS).count() == 0
    assert not re.search(r":small\[|😄|→", "".join(shown.all_inner_texts()))


ANSWER = rf"""## Prices
It costs $5 and $10, where $x^2$ and \(y_1\) are **bold**, *slanted* or ~~gone~~.

\[
a
=
b
\]

1. First `:red[a] -> :material/home:`
   - [x] nested
2. See [docs](https://example.com/a_b?x=1&copy=2) or https://example.com/c_d_

| Left | Right |
|:--|--:|
| `a\|b` | $3 |

```python
print("$1 :smile:")
```

```mermaid
graph TD; a-->b
```

![A chart]({ELSEWHERE}) [bad](javascript:alert(1)) [local](/approvals)
"""


def test_an_answer_keeps_its_formatting(show):
    shown = show("answer", ANSWER)
    expect(shown.locator("h2")).to_have_text("Prices")
    expect(shown).to_contain_text("It costs $5 and $10, where")
    formulas = shown.locator(".katex annotation").all_text_contents()
    assert formulas == ["x^2", "y_1", "a\n=\nb"]
    expect(shown.locator("strong, em, del")).to_have_text(["bold", "slanted", "gone"])
    expect(shown.locator("ol > li").first).to_contain_text("First :red[a] -> :material/home:")
    expect(shown.locator("ol ul input")).to_be_checked()
    expect(shown.locator("td")).to_have_text(["a|b", "$3"])
    expect(shown.locator("pre code")).to_have_text(['print("$1 :smile:")', "graph TD; a-->b"])
    targets = shown.locator("a[target]").evaluate_all("links => links.map(a => a.href)")
    assert targets == ["https://example.com/a_b?x=1&copy=2", "https://example.com/c_d_", ELSEWHERE]


def test_chart_text_shows_as_typed(show, page):
    text = f'<a href="{ELSEWHERE}">a</a> <b>b</b> %{{x}} $x$ &amp; <extra>c</extra>'
    show("chart", text)
    expect(page.locator(".gtitle")).to_have_text(text)
    page.locator(".bars .point").hover(force=True)
    expect(page.locator(".hovertext .nums")).to_have_text(text)


def test_errors_show_a_message_and_no_traceback(show, page, dashboard):
    show("error", "refused :red[as typed]")
    expect(page.get_by_role("alert")).to_contain_text("refused :red[as typed]")
    show("error", "private detail")
    expect(page.get_by_role("alert")).to_contain_text("unexpected KeyError")
    assert not re.search("private detail|Traceback", page.inner_text("body"))
    assert "private detail" in dashboard.output


def inline_tokens(markdown):
    blocks = MarkdownIt().enable("table").parse(markdown)
    return [*blocks, *(child for block in blocks for child in block.children or ())]


def test_every_prefix_of_a_streamed_answer_is_safe():
    for end in range(len(ANSWER)):
        kinds = {token.type for token in inline_tokens(answer_markdown(ANSWER[:end]))}
        assert not kinds & {"image", "html_inline", "html_block"}


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_plain_text_parses_to_nothing_but_text(text):
    tokens = inline_tokens(plain(text))
    assert {token.type for token in tokens} <= {
        *("paragraph_open", "paragraph_close", "inline", "text", "hardbreak")
    }
    shown = "".join(token.content for token in tokens if token.type == "text")
    assert "".join(shown.replace(SPLIT, "").split()) == "".join(text.split())


@pytest.mark.parametrize("opener", [">", "- ", "*a ", "[", "![", "\\(", "$$a\n"])
def test_deep_or_unclosed_nesting_loses_nothing(opener):
    assert "needle" in answer_markdown(opener * 2000 + "needle" + " a*" * 2000)


def test_half_a_surrogate_pair_can_be_sent():
    assert plain("a\ud83d") == answer_markdown("a\ud83d") == "a?"


def test_hidden_characters_are_spelt_out():
    assert (
        visible("a\u202eb\u200b\x1b\U000e0041\r") == "a⟦U+202E⟧b⟦U+200B⟧⟦U+001B⟧⟦U+E0041⟧⟦U+000D⟧"
    )
    assert visible("😀\ufe0f\ufe0f") == "😀\ufe0f⟦U+FE0F⟧"
    ordinary = "tab\tline\r\n你好 שלום ❤️ 👩🏽‍💻"
    assert visible(ordinary) == ordinary
