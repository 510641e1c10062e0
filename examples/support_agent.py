"""An agent with middleware of its own, written as a class and with decorators.

    hookline serve --agent examples/support_agent.py:agent

Then send `look_up_order {"number": 1001}`, or `refund {"number": 1001}` for an approval.
It runs on the scripted demo model. For a real one, use `model="openai:MODEL"`.
"""

from dataclasses import dataclass
from typing import NotRequired

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    dynamic_prompt,
    hook_config,
    wrap_tool_call,
)
from langchain.messages import AIMessage, ToolMessage
from langchain.tools import tool

from agent_lib.agents.demo import demo_model

ORDERS = {1001: "a teapot, shipped on Monday", 1002: "two mugs, not yet shipped"}


@dataclass
class Context:
    customer: str = "a guest"


class BudgetState(AgentState):
    replies: NotRequired[int]


class ReplyBudget(AgentMiddleware):
    """Counts the model's replies in the state, and hands over to a person after too many."""

    state_schema = BudgetState

    def __init__(self, limit):
        self.limit = limit

    @hook_config(can_jump_to=["end"])
    def before_model(self, state, runtime):
        if state.get("replies", 0) >= self.limit:
            return {"messages": [AIMessage("A person will take it from here.")], "jump_to": "end"}
        return None

    def after_model(self, state, runtime):
        return {"replies": state.get("replies", 0) + 1}


@dynamic_prompt
def greet_customer(request):
    context = request.runtime.context or Context()
    return f"You work in a shop's support team. You are helping {context.customer}."


@wrap_tool_call
def explain_unknown_order(request, handler):
    try:
        return handler(request)
    except KeyError as error:
        call = request.tool_call
        text = f"There is no order {error}."
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


@tool
def look_up_order(number: int) -> str:
    """Say what an order holds and where it is."""
    return ORDERS[number]


@tool
def refund(number: int) -> str:
    """Refund an order."""
    return f"Refunded {ORDERS[number]}."


agent = create_agent(
    model=demo_model(),
    tools=[look_up_order, refund],
    middleware=[
        ReplyBudget(limit=20),
        greet_customer,
        HumanInTheLoopMiddleware(interrupt_on={"refund": True}),
        explain_unknown_order,
    ],
    context_schema=Context,
)
