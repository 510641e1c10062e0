import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_lib.agents.middleware import PiiDetector
from tests.support.provider import Call
from tests.support.specs import configured, saved

VALUES = [
    ("email", "alice@example.com"),
    ("credit_card", "4111111111111111"),
    ("credit_card", "4111-1111-1111-1111"),
    ("credit_card", "3782 822463 10005"),
    ("credit_card", "6205500000000000004"),
    ("credit_card", "6205 5000 0000 0000 004"),
    ("ip", "10.1.2.3"),
    ("ip", "2001:db8::1"),
    ("mac_address", "00:1A:2B:3C:4D:5E"),
    ("url", "https://example.com/a?b=1"),
]
FOREIGN = st.text(st.sampled_from("我的是谢，。：あカ한я😀 "), max_size=4)


@settings(max_examples=150)
@given(st.sampled_from(VALUES), FOREIGN, FOREIGN)
def test_exactly_the_value_is_found_whatever_script_touches_it(typed, before, after):
    kind, value = typed
    text = before + value + after

    assert [text[match["start"] : match["end"]] for match in PiiDetector(kind)(text)] == [value]


def test_an_address_is_found_after_a_million_characters_that_could_start_one():
    (match,) = PiiDetector("email")("a." * 500_000 + " ada@example.com")

    assert match["value"] == "ada@example.com"


@pytest.mark.parametrize("text", ["4111111111111112", "1700000000004", "378282246310006"])
def test_other_long_numbers_are_not_cards(text):
    assert PiiDetector("credit_card")(text) == []


@pytest.mark.parametrize(
    ("strategy", "sent"),
    [("redact", "是[REDACTED_PHONE]吧"), ("mask", "是****8000吧"), ("hash", "是<phone_hash:")],
)
def test_a_custom_pattern_matches_beside_chinese(provider, strategy, sent):
    rule = {"type": "pii", "pii_type": "phone", "pattern": r"\b1\d{10}\b", "strategy": strategy}
    with configured(**provider.env()) as hookline:
        hookline.ask(saved(hookline, rule), "是13800138000吧")

    assert sent in provider.requests[0].text


def test_a_blocked_message_does_not_block_the_next(provider):
    with configured(**provider.env()) as hookline:
        agent = saved(hookline, {"type": "pii", "strategy": "block"})
        runs = [hookline.ask(agent, text, thread_id="t") for text in ("a@example.com", "Hi")]

    assert [run.status for run in runs] == ["failed", "completed"]
    assert "example.com" not in str(provider.requests)


def test_output_and_tool_results_are_covered_when_asked(provider):
    provider.reply(Call("get_profile"), "写给bob@example.com吧")
    rule = {"type": "pii", "apply_to_output": True, "apply_to_tool_results": True}
    with configured(**provider.env()) as hookline:
        agent = saved(hookline, rule, tools=["get_profile"], context={"email": "ada@example.com"})

        assert hookline.ask(agent, "Go").answer == "写给[REDACTED_EMAIL]吧"
    assert "[REDACTED_EMAIL]" in provider.requests[-1].text
