"""A chat model that follows a script, and streams and fails as a provider's would."""

import asyncio
import itertools
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Self

from langchain_core.exceptions import ModelAPIError, ModelRateLimitError
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr, model_validator

from agent_lib.agents.demo.script import reply_to
from agent_lib.agents.demo.turn import Turn
from agent_lib.records.usage import MODEL_LABEL, MODEL_SCRIPTED

CONTEXT_WORDS = 8_000
"""The size that its profile states, so that fraction triggers can be tried. It is not enforced."""

_WORD = re.compile(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+)")


class ScriptedRateLimit(ModelRateLimitError):
    status_code = 429


class ScriptedOutage(ModelAPIError):
    status_code = 503


class ScriptedModel(BaseChatModel):
    """Its tokens are words and Chinese characters, and its usage is a true count of them."""

    model_name: str = "demo"
    wait_seconds: float = 0
    word_seconds: float = 0
    fails_when_asked: bool = True
    """Whether "simulate a rate limit" makes it raise one."""
    fails_every: int | None = None
    """With 3, calls 1, 4, 7 and so on fail."""

    _calls: Iterator[int] = PrivateAttr(default_factory=itertools.count)

    @model_validator(mode="after")
    def _label(self) -> Self:
        label = {MODEL_LABEL: f"{self.model_name} (scripted)", MODEL_SCRIPTED: True}
        self.metadata = label | (self.metadata or {})
        self.profile = self.profile or {
            "max_input_tokens": CONTEXT_WORDS,
            "tool_calling": True,
            "image_inputs": False,
            "pdf_inputs": False,
        }
        return self

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        if tool_choice:
            kwargs["tool_choice"] = tool_choice
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, **kwargs))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, **kwargs))

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for seconds, chunk in self._paced(messages, kwargs):
            time.sleep(seconds)
            yield chunk

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for seconds, chunk in self._paced(messages, kwargs):
            await asyncio.sleep(seconds)
            yield chunk

    def _paced(
        self, messages: list[BaseMessage], options: dict[str, Any]
    ) -> Iterator[tuple[float, ChatGenerationChunk]]:
        turn = Turn.of(messages, options)
        self._fail_if_due(turn)
        reply = reply_to(turn, self.model_name)
        chunks = [AIMessageChunk(content=word) for word in _WORD.findall(reply.text)]
        calls = [
            tool_call_chunk(
                name=call["name"],
                args=json.dumps(call["args"], ensure_ascii=False),
                id=call["id"],
                index=index,
            )
            for index, call in enumerate(reply.tool_calls)
        ]
        read, written = sum(map(_count_words, messages)), _count_words(reply)
        last = AIMessageChunk(
            content="",
            tool_call_chunks=calls,
            chunk_position="last",
            response_metadata={
                "finish_reason": "tool_calls" if calls else "stop",
                "model_name": self.model_name,
            },
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )
        for number, chunk in enumerate([*chunks, last]):
            seconds = self.word_seconds if number else self.wait_seconds
            yield seconds, ChatGenerationChunk(message=chunk)

    def _fail_if_due(self, turn: Turn) -> None:
        if self.fails_when_asked and turn.asks_for_failure:
            raise ScriptedRateLimit(
                f"429 Too Many Requests (scripted: {self.model_name} was asked to fail)"
            )
        if self.fails_every and next(self._calls) % self.fails_every == 0:
            raise ScriptedOutage(
                f"503 Service Unavailable (scripted: {self.model_name} fails one call "
                f"in {self.fails_every})"
            )


def _count_words(message: BaseMessage) -> int:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    arguments = (f"{call['name']} {call['args']}" for call in calls)
    # Trailing blanks would make the pattern try again from each of them.
    return sum(len(_WORD.findall(text.rstrip())) for text in (message.text, *arguments))
