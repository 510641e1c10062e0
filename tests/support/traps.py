"""An agent on the loopback provider whose tool keeps count, for tests of the checks."""

from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelFallbackMiddleware
from langchain_core.tools import tool

from agent_lib.agents.checks import check
from tests.support.provider import Call, Reply
from tests.support.stacks import add, build

PAY = Call("pay", {"amount": 5})
DOWN = Reply(status=500)


def approval(mode="batched", name="pay"):
    return HumanInTheLoopMiddleware({name: True}, interrupt_mode=mode)


class Bench:
    def __init__(self, hookline, provider):
        self.hookline, self.provider = hookline, provider
        self.paid = []
        self.declined = False

        @tool
        def pay(amount: int) -> str:
            """Pay an amount."""
            self.paid.append(amount)
            if self.declined:
                raise ConnectionError("The bank is down.")
            return "Paid."

        self.tools = [pay, add]

    def fallback(self, **options):
        return ModelFallbackMiddleware(self.provider.model("backup"), **options)

    def load(self, *middleware, model=None, **options):
        graph = build(model or self.provider.model("primary"), middleware, self.tools, **options)
        self.agent = self.hookline.load(graph)
        return self.agent

    def ask(self, text="Hello", **options):
        self.run = self.hookline.ask(self.agent, text, **options)
        return self.run

    def approve(self):
        self.run = self.hookline.approvals.approve(self.run.approvals[0].id)
        return self.run

    @property
    def called(self):
        return [request.model for request in self.provider.requests]

    @property
    def in_stack(self):
        return [(each.code, each.middleware, each.severity) for each in check(self.agent)]

    @property
    def in_trace(self):
        findings = self.hookline.checks.of_run(self.run.run_id)
        return [(each.code, each.middleware, each.severity) for each in findings if each.span_id]
