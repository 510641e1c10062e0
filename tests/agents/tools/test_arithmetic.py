import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_lib.agents.tools import calculator


def result(expression):
    call = {
        "type": "tool_call",
        "name": "calculator",
        "id": "1",
        "args": {"expression": expression},
    }
    return calculator.invoke(call)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2 - 0.3", "0"),
        (" 2^3 × （1＋1）", "16"),
        ("2 ** 100", str(2**100)),
        ("1 / 8", "0.125"),
        ("2 / 3", "0.6666666666666667"),
        ("1 / 3e20", "3.333333333333333e-21"),
        ("-7 // 2 + 7 % 4", "-1"),
        ("sqrt(16) + max(1, 2)", "6"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("round(1.0001 ** 10000, 3)", "2.718"),
    ],
)
def test_values(expression, value):
    assert result(expression).text == value


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("1 / 0", "zero"),
        ("9 ** 9 ** 9", "1,000 digits"),
        ("10 ** 999 * 10 ** 999", "1,000 digits"),
        ("round(1, 10 ** 9)", "1,000 digits"),
        ("1.5 ** 10 ** 9", "too large"),
        ("1e999", "too large"),
        ("1+" * 300, "500 characters"),
        ("(-8) ** 0.5", "domain"),
        ("1,000 + 1", "separators"),
        ("2²", "2 ** 3"),
        ("open('a')", "not arithmetic"),
        ("pi.real", "not arithmetic"),
        ("'a' * 3", "not arithmetic"),
        ("", "cannot be worked out"),
    ],
)
def test_refusals(expression, reason):
    assert result(expression).status == "error"
    assert reason in result(expression).text


SUMS = st.recursive(
    st.integers(-999, 999).map(lambda number: (f"({number})", number)),
    lambda parts: st.tuples(parts, st.sampled_from("+-*"), parts).map(lambda t: combined(*t)),
    max_leaves=12,
)


def combined(left, sign, right):
    values = {"+": left[1] + right[1], "-": left[1] - right[1], "*": left[1] * right[1]}
    return f"({left[0]} {sign} {right[0]})", values[sign]


@given(SUMS)
def test_whole_numbers_are_exact(case):
    assert result(case[0]).text == str(case[1])


@given(st.text("0123456789+-*/%^()., epi", max_size=14))
def test_any_jumble_gets_a_number_or_a_reason(text):
    answer = result(text)

    assert answer.text.lstrip("-")[0].isdigit() == (answer.status == "success")
