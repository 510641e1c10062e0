"""Keeping listed phrases out of what the model reads and what it says."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelResponse, hook_config
from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables.config import ensure_config, patch_config, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.runtime import Runtime

from agent_lib.agents.middleware.request import AsyncHandler, Handler, Request, Response


class InputGuard(AgentMiddleware[Any, Any, Any]):
    """Ends the turn, with no model call, when the user's message holds a listed phrase."""

    def __init__(self, phrases: Sequence[str], reply: str) -> None:
        self.phrases, self.reply = phrases, reply

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        asked = state["messages"][-1] if state["messages"] else None
        if not isinstance(asked, HumanMessage) or not holds(asked.text, self.phrases):
            return None
        # Left in the state, the message would reach the model with the next one.
        messages = [RemoveMessage(id=asked.id or ""), AIMessage(self.reply)]
        stale = {"structured_response": None} if state.get("structured_response") else {}
        return {"messages": messages, "jump_to": "end", **stale}


class OutputFilter(AgentMiddleware[Any, Any, Any]):
    """Replaces a reply whose text or tool calls hold a listed phrase.

    A reply must be whole to be judged, so none is streamed.
    """

    def __init__(self, phrases: Sequence[str], reply: str) -> None:
        self.phrases, self.reply = phrases, reply

    def wrap_model_call(self, request: Request, handler: Handler) -> Response:
        with _unstreamed():
            return self._judge(handler(request))

    async def awrap_model_call(self, request: Request, handler: AsyncHandler) -> Response:
        with _unstreamed():
            return self._judge(await handler(request))

    def _judge(self, response: Response) -> Response:
        replies = [message for message in response.result if isinstance(message, AIMessage)]
        values = [response.structured_response, *(c["args"] for r in replies for c in r.tool_calls)]
        encoded = json.dumps([value for value in values if value], ensure_ascii=False, default=str)
        texts = [encoded.replace("\\n", " "), *(reply.text for reply in replies)]
        if any(holds(text, self.phrases) for text in texts):
            return ModelResponse([AIMessage(self.reply)])
        return response


def holds(text: str, phrases: Sequence[str]) -> bool:
    """Whatever the letter case, width or spacing, but not inside a longer Latin word."""
    plain = _plain(text)
    patterns = (re.escape(phrase) for phrase in map(_plain, phrases) if phrase in plain)
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"
    return any(re.search(f"{edge}{pattern}{edge}", plain) for pattern in patterns)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@contextmanager
def _unstreamed() -> Iterator[None]:
    # The tag goes on the config, not the model, so that it also covers a fallback further in.
    config = ensure_config()
    tagged = CallbackManager.configure(config.get("callbacks"), inheritable_tags=[TAG_NOSTREAM])
    token = var_child_runnable_config.set(patch_config(config, callbacks=tagged))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
