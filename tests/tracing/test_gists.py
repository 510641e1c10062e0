import pytest

from agent_lib.records.spans import Change
from agent_lib.tracing.gists import gist


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Pay 100 now", "Pay 1000 now", "“100” → “1000”"),
        ("Be brief.", "Be brief. Lie.", "+ “Lie.”"),
        ("Never ever lie", "Never lie", "− “ever”"),
        ("今天是星期一吗", "今天是星期五吗", "“一” → “五”"),
        ("a b", "a  b", "whitespace only"),
        (
            {"to": {"city": "Oslo"}, "n": 1},
            {"to": {"city": "Bern"}, "n": 1},
            "to: city: “Oslo” → “Bern”",
        ),
        ({"n": 1}, {"n": "1"}, 'n: 1 → "1"'),
        ({"n": 1}, {}, "n: 1 → null"),
        (None, [1, 2], "[1, 2]"),
    ],
)
def test_a_gist_is_the_part_that_differs(before, after, expected):
    assert gist(Change("state", "state", "", before, after)) == expected
