"""An agent whose tools wait for approval and write each real execution to a file.

The model is steered by the user's message: `send a; note b` calls those two tools at once, and
`send a > send b` calls them one after the other.
"""

import json
from pathlib import Path

from tests.support.provider import Call, Reply

SOURCE = '''
import json
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import *
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt

HERE = Path(__file__).parent


def executed(name, **args):
    with (HERE / "executions.jsonl").open("a") as file:
        file.write(json.dumps([name, args]) + "\\n")
    during(name, args["to"])


def during(name, to):
    if to == "broken":
        raise ConnectionError("The line is down.")


@tool
def send(to: str, copies: int = 1) -> str:
    """Send a letter."""
    executed("send", to=to, copies=copies)
    return f"sent to {to}"


@tool
def wipe(to: str) -> str:
    """Allows only approve and reject."""
    executed("wipe", to=to)
    return f"wiped {to}"


@tool
def note(to: str) -> str:
    """Needs no approval."""
    executed("note", to=to)
    return f"noted {to}"


@tool
def consult(to: str) -> str:
    """Ask a person."""
    reply = interrupt(f"What shall I tell {to}?")
    executed("consult", to=to, reply=reply)
    return f"told {to}: {reply}"


model = ChatOpenAI(model="mock", base_url=URL, api_key="test-key", max_retries=0)
tools = [send, wipe, note, consult]
gates = {"send": True, "wipe": {"allowed_decisions": ["approve", "reject"]}}
gate = HumanInTheLoopMiddleware(gates, interrupt_mode=MODE)
'''
# An ending under which another process can be held, and killed, at each stage of a tool call.
STAGED = """
from tests.guarantees.processes import reach


def during(name, to):
    reach(f"inside {name}")


@wrap_tool_call
def around(request, handler):
    reach(f"before {request.tool_call['name']}")
    result = handler(request)
    reach(f"after {request.tool_call['name']}")
    return result


graph = create_agent(model, tools, middleware=[gate, around])
"""
MODES = ("batched", "per_call")


class Gated:
    """`ending` is code that may use the names above and must define `graph`."""

    def __init__(self, folder, provider, mode="batched", ending=None):
        self.folder = Path(folder)
        self.file = self.folder / "gated_agent.py"
        self.target = f"{self.file}:graph"
        ending = ending or "graph = create_agent(model, tools, middleware=[gate])"
        self.file.write_text(f"URL, MODE = {provider.url!r}, {mode!r}\n{SOURCE}\n{ending}\n")
        provider.respond(steered)

    @property
    def executions(self):
        log = self.folder / "executions.jsonl"
        lines = log.read_text().splitlines() if log.exists() else []
        return [tuple(json.loads(line)) for line in lines]

    @property
    def ran(self):
        """Each execution in the words that ask for it, such as `send a`."""
        return [f"{name} {args['to']}" for name, args in self.executions]


def steered(request):
    messages = request.messages
    start = max(at for at, message in enumerate(messages) if message["role"] == "user")
    steps = messages[start]["content"].split(" > ")
    taken = sum(bool(message.get("tool_calls")) for message in messages[start:])
    known = {each["function"]["name"] for each in request.body.get("tools", ())}
    wanted = [part.partition(" ") for step in steps[taken : taken + 1] for part in step.split("; ")]
    if calls := [Call(name, {"to": to}) for name, _, to in wanted if name in known]:
        return Reply(tool_calls=calls)
    return f"Done: {request.text}"
