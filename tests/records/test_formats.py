import pytest

from agent_lib.records.formats import age, cost, duration, tokens, usage_summary
from agent_lib.records.usage import Usage


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.000042, "42 µs"),
        (0.0009996, "1 ms"),
        (0.01234, "12.3 ms"),
        (0.9996, "1 s"),
        (59.96, "1 min 0 s"),
        (3599.9, "1 h 0 min"),
        (90_000, "1 d 1 h"),
    ],
)
def test_durations_round_into_the_next_unit(seconds, text):
    assert duration(seconds) == text


def test_ages():
    ages = [age(0, now) for now in (-5, 59, 60, 7200, 86_400, 3 * 86_400)]
    assert ages == ["just now", "just now", "1 min ago", "2 h ago", "1 day ago", "3 days ago"]


def test_a_small_cost_is_not_shown_as_zero():
    costs = [cost(dollars) for dollars in (0, 1e-9, 0.000042, 0.0123, 0.5, 1234.5)]
    assert costs == ["$0.00", "<$0.000001", "$0.000042", "$0.0123", "$0.50", "$1,234.50"]


def test_unknown_is_not_zero():
    assert (tokens(None), tokens(0), cost(None)) == ("not reported", "0", "no price")
    assert usage_summary(Usage(unreported=1)) == "tokens not reported"
    assert usage_summary(Usage(input_tokens=3)) == "3 in · output not reported"


def test_a_total_says_what_it_lacks():
    usage = Usage(1200, 30, cached_tokens=200, cost=0.02, unreported=2, unpriced=1)
    assert usage_summary(usage) == (
        "1,200 in (200 cached) · 30 out · $0.02 · no price for 1 call"
        " · tokens not reported for 2 calls"
    )
