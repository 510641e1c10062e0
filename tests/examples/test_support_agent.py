from pathlib import Path

import pytest

from tests.support.specs import changes_of, decide

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_agent.py"


@pytest.fixture
def agent(hookline):
    return hookline.load(f"{EXAMPLE}:agent")


def test_its_decorators_and_its_class_each_take_effect(hookline, agent):
    run = hookline.ask(agent, 'look_up_order {"number": 7}', context={"customer": "Ada"})

    assert "There is no order 7." in run.answer
    assert "Ada" in changes_of(hookline, run, "greet_customer")["system_prompt"].after
    assert "caught" in changes_of(hookline, run, "explain_unknown_order")
    assert changes_of(hookline, run, "ReplyBudget")["state"].after == 2


def test_a_spent_budget_hands_over(hookline, agent):
    assert "A person" in hookline.ask(agent, "Hi", state={"replies": 20}).answer


def test_a_refund_waits_for_approval(hookline, agent):
    run = hookline.ask(agent, 'refund {"number": 1001}')

    assert "Refunded a teapot" in decide(hookline, run, "approve").answer
