"""Nobody is called the best without evidence."""

from dataclasses import replace

import pytest
from langchain.agents import create_agent

from agent_lib.records.comparisons import Contender
from agent_lib.records.usage import Usage
from agent_lib.runs.comparison import scores


def scored(*seconds, **changes):
    runs = len(seconds)
    known = {"runs": runs, "answered": runs, "attempts": runs, "seconds": scores.spread(seconds)}
    return replace(scores.score(Contender(), []), **known | changes)


QUICK, SLOW = scored(*[1] * 5), scored(*[2] * 5)


@pytest.mark.parametrize("other", [scored(), replace(SLOW, overridden_by={"Router": 5})])
def test_nobody_leads_a_contender_that_was_not_measured(other):
    assert [finding.winners for finding in scores.findings([QUICK, other])] == [()]
    assert scores.findings([other, SLOW, QUICK])[1].winners == (2,)
    assert scores.leader([QUICK, other]) is scores.leader([other, SLOW, QUICK]) is None


@pytest.mark.parametrize(
    ("first", "second", "fastest"),
    [
        (QUICK, SLOW, (0,)),
        (scored(1, 1, 1, 1), scored(9, 9, 9, 9), ()),
        (QUICK, scored(*[1.09] * 5), (0, 1)),
        (scored(*[0.01] * 5), scored(*[0.04] * 5), (0, 1)),
        (QUICK, scored(0.5, 0.9, 1.5, 2, 3), (0, 1)),
        (QUICK, scored(*[0.5, 0.9, 1.5, 2, 3] * 20), (0,)),
    ],
)
def test_the_fastest_needs_enough_runs_and_a_clear_gap(first, second, fastest):
    assert scores.findings([first, second])[1].winners == fastest
    assert bool(scores.leader([first, second])) == (len(fastest) == 1)


def test_a_leader_on_cost_is_not_called_faster():
    pair = [scored(9, usage=Usage(cost=1)), scored(1, usage=Usage(cost=2))]
    assert "none as reliable was cheaper." in scores.leader(pair)


def test_no_model_call_is_not_an_unknown_cost():
    unasked = scored(1, attempts=0)
    assert scores.cost_per_answer(unasked) == "no model calls"
    assert scores.findings([unasked, unasked])[2].detail == "No model was called"


def test_contenders_take_turns_to_start(compare, provider, monkeypatch):
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    contenders = tuple(Contender((name,)) for name in "abc")
    compare(create_agent(provider.model()), "1", "2", "3", contenders=contenders)
    assert "".join(request.model for request in provider.requests) == "abc" + "bca" + "cab"
