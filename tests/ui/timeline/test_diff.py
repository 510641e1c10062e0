import html
import re

from hypothesis import given
from hypothesis import strategies as st

from agent_lib.records.messages import Message, ToolCall, Withheld
from agent_lib.ui.timeline import cards
from agent_lib.ui.timeline.diff import diff_html, pieces

texts = st.lists(st.sampled_from(["a", "bc", " ", "\n", "\r\n", "好", "<b>", "&"])).map("".join)


@given(texts, texts)
def test_a_diff_holds_both_texts_whole(before, after):
    found = list(pieces(before, after))
    assert "".join(text for kind, text in found if kind != "ins") == before
    assert "".join(text for kind, text in found if kind != "del") == after


def test_only_the_words_that_differ_are_marked():
    assert diff_html("Pay 100 now", "Pay 10 now") == "Pay <del>100</del><ins>10</ins> now"
    assert diff_html("今天星期一吗", "今天星期五吗") == "今天星期<del>一</del><ins>五</ins>吗"


def test_a_change_deep_in_a_huge_text_is_shown_and_the_rest_is_folded():
    filler = "word " * 100_000
    shown = diff_html(f"{filler}yes {filler}", f"{filler}no {filler}")
    outside = re.sub("<details>.*?</details>", "", shown)
    assert "<del>yes</del><ins>no</ins>" in outside
    assert len(outside) < 1000


def test_a_redaction_is_shown_where_it_happened_and_only_by_the_layer_that_made_it():
    email, card = Withheld("email", "[EMAIL]"), Withheld("card", "**** 1111")
    text = "Mail [EMAIL] about **** 1111"
    before = Message("user", text, withheld=(email, card))
    shown = cards.rewrite(before, Message("user", text, withheld=(card,)))
    assert "Mail <del>email, not stored</del><ins>[EMAIL]</ins> about **** 1111" in shown


@given(st.sampled_from(["<img src=x>", '"><script>', "</div></td>", "&lt;"]))
def test_text_stays_text(text):
    withheld = (Withheld(text, text),)
    call = ToolCall(None, text, text)
    message = Message(
        "tool", text, name=text, reasoning=text, tool_calls=(call,), withheld=withheld
    )
    for shown in (
        cards.message(message),
        cards.rewrite(message, Message("tool", text)),
        cards.value(text, text),
        cards.difference(text, "other", text),
        cards.names([text], [text * 2]),
        cards.facts({text: text}),
        cards.table([{text: text}]),
    ):
        assert html.escape(text) in shown
        assert text not in shown


def test_an_invisible_change_is_spelt_out():
    assert "<ins>⟦U+200B⟧</ins>" in diff_html("to a b", "to a \u200bb")
