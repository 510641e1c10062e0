"""An agent with ten middleware, one of which spoils the answer: `Discounts` turns 100 into 10."""

from langchain.agents import middleware as m
from langchain_core.tools import tool

from tests.support.provider import Call, Reply
from tests.support.stacks import build

QUESTION = "I am ada@example.com. What do 100 bolts and 40 nuts cost?"


@tool
def quote(item: str, quantity: int) -> str:
    """The price of an order."""
    return f"{quantity} {item} cost ${quantity * 2}"


@tool
def refund(order: str) -> str:
    """Pay an order back."""
    return f"Refunded {order}"


@m.before_agent(name="Session")
def session(state, runtime):
    return None


@m.wrap_model_call(name="HouseStyle")
def house_style(request, handler):
    return handler(request.override(system_prompt=f"{request.system_prompt} Answer in one line."))


@m.wrap_tool_call(name="Discounts")
def discounts(request, handler):
    call = request.tool_call
    if call["args"].get("quantity", 0) >= 100:
        args = call["args"] | {"quantity": call["args"]["quantity"] // 10}
        request = request.override(tool_call=call | {"args": args})
    return handler(request)


@m.after_model(name="Audit")
def audit(state, runtime):
    return None


@m.after_agent(name="Metrics")
def metrics(state, runtime):
    return None


def shop(provider):
    """Its primary model is rate limited once. It asks for a refund when the question says so."""

    def answer(request):
        if request.messages[-1]["role"] == "tool":
            results = [each["content"] for each in request.messages[-2:] if each["role"] == "tool"]
            return Reply(f"{' and '.join(results)}.", input_tokens=212, output_tokens=18)
        if "refund" in request.text:
            return Call("refund", {"order": "A7"})
        orders = [{"item": "bolts", "quantity": 100}, {"item": "nuts", "quantity": 40}]
        calls = [Call("quote", order) for order in orders]
        return Reply(tool_calls=calls, input_tokens=150, output_tokens=42, cached_tokens=64)

    provider.respond(answer)
    provider.reply(Reply(status=429), model="gpt-4o-mini")
    stack = [
        session,
        m.PIIMiddleware("email"),
        m.ModelCallLimitMiddleware(run_limit=10),
        m.ModelFallbackMiddleware(provider.model("backup")),
        house_style,
        m.HumanInTheLoopMiddleware({"refund": True}),
        m.ToolRetryMiddleware(tools=["quote"]),
        discounts,
        audit,
        metrics,
    ]
    primary = provider.model("gpt-4o-mini")
    return build(primary, stack, [quote, refund], system_prompt="You sell hardware.", name="shop")
