"""The agents that are measured. Peers import this too, so it needs nothing but LangChain.

Workload W is `w()`: a model call that asks for one tool, the tool, and a 200-character answer,
under five middleware that implement all six hooks and do nothing. That is 45 firings a turn.
"""

import random
import re
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, PIIMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

FIRINGS = 45
ANSWER_CHARACTERS = 200

_letters = random.Random(0)
_WORDS = [
    "".join(_letters.choices("abcdefghijklmnopqrstuvwxyz", k=_letters.randint(2, 9)))
    for _ in range(2000)
]
_USAGE = UsageMetadata(input_tokens=100, output_tokens=50, total_tokens=150)


def prose(seed: object, characters: int) -> str:
    """Text that differs with the seed, so that neither compression nor hashing is flattered."""
    words = random.Random(str(seed)).choices(_WORDS, k=characters // 4 + 2)
    return " ".join(words)[: characters - 1] + "."


def question(number: object) -> str:
    return f"Question {number}: {prose(number, 40)}"


def history(messages: int) -> list[BaseMessage]:
    """Earlier questions and answers, as new objects with the same ids each time."""
    return [
        AIMessage(prose(at, ANSWER_CHARACTERS), id=f"m{at}")
        if at % 2
        else HumanMessage(question(at), id=f"m{at}")
        for at in range(messages)
    ]


@tool
def lookup(query: str, size: int = 40) -> str:
    """Look something up."""
    return prose(query, size)


def _directions(asked: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", asked[:80])}


class Model(BaseChatModel):
    """Calls its tool, then answers, with no latency and no streaming.

    A question that starts `rounds=3 calls=20 size=1000` sets how often it calls, how many calls
    it makes at once, and the length of each result.
    """

    delegates: bool = False
    """Call a deep agent's `task` tool in place of `lookup`."""

    @property
    def _llm_type(self) -> str:
        return "benchmark"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        back = next(at for at in range(1, len(messages) + 1) if messages[-at].type == "human")
        asked = messages[-back].text[:80]
        wants = _directions(asked)
        calls, rounds = wants.get("calls", 1), wants.get("rounds", 1)
        if back > rounds * (calls + 1):
            reply = AIMessage(prose(asked, ANSWER_CHARACTERS), usage_metadata=_USAGE)
        else:
            seeds = (f"{asked}/{back}/{at}" for at in range(calls))
            made = [self._call(prose(seed, 30), wants.get("size")) for seed in seeds]
            reply = AIMessage("", tool_calls=made, usage_metadata=_USAGE)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _call(self, query: str, size: int | None) -> dict[str, Any]:
        call_id = f"call_{uuid.uuid4().hex[:24]}"
        if self.delegates:
            task = {"description": query, "subagent_type": "researcher"}
            return {"name": "task", "args": task, "id": call_id}
        arguments = {"query": query} | ({"size": size} if size else {})
        return {"name": "lookup", "args": arguments, "id": call_id}


def streamed_answer(asked: str) -> str:
    """Its first word is the question's first word after `Re`, which a page can be watched for."""
    return f"Re{asked.split()[0]} {prose(asked, ANSWER_CHARACTERS)}"


class StreamingModel(Model):
    """Streams its answer word by word, the first at once. `pause=10` puts 10 ms between words."""

    before_first: Callable[[str], object] = lambda asked: None

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        reply = AIMessage(streamed_answer(messages[-1].text))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], *_: Any, **__: Any
    ) -> Iterator[ChatGenerationChunk]:
        asked = messages[-1].text
        pause = _directions(asked).get("pause")
        self.before_first(asked)
        for word in re.findall(r"\S+ *", streamed_answer(asked)):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
            if pause:
                time.sleep(pause / 1000)


class Idle(AgentMiddleware[Any, Any]):
    def before_agent(self, state: Any, runtime: Any) -> None:
        return None

    def before_model(self, state: Any, runtime: Any) -> None:
        return None

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return handler(request)

    def after_model(self, state: Any, runtime: Any) -> None:
        return None

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        return handler(request)

    def after_agent(self, state: Any, runtime: Any) -> None:
        return None


def idle(count: int) -> list[Any]:
    return [type(f"Idle{number}", (Idle,), {})() for number in range(count)]


def build(name: str, middleware: list[Any], **options: Any) -> Any:
    return create_agent(Model(), [lookup], middleware=middleware, name=name, **options)


def w() -> Any:
    return build("w", idle(5))


def stacked() -> Any:
    return build("stacked", idle(10))


def gated() -> Any:
    return build("gated", [*idle(2), HumanInTheLoopMiddleware({"lookup": True})])


def private() -> Any:
    return build("private", [PIIMiddleware("email"), PIIMiddleware("credit_card"), *idle(3)])


def chat() -> Any:
    return create_agent(StreamingModel(), name="chat")


def deep() -> Any:
    from deepagents import create_deep_agent

    researcher: Any = {
        "name": "researcher",
        "description": "Looks things up.",
        "system_prompt": "Look it up.",
        "model": Model(),
        "tools": [lookup],
    }
    return create_deep_agent(Model(delegates=True), subagents=[researcher], name="deep")
