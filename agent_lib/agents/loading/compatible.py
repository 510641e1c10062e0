"""`ChatOpenAI`, adjusted for the other services that speak its protocol."""

from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI

REASONING = "reasoning_content"
_REASONED_BY = "reasoning_content_from"


class ChatCompatible(ChatOpenAI):
    plain_max_tokens: bool = True
    """Send `max_tokens`. Many services ignore OpenAI's newer `max_completion_tokens`."""

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        messages = self._convert_input(input_).to_messages()
        payload = super()._get_request_payload(messages, stop=stop, **kwargs)
        if self.plain_max_tokens and "max_completion_tokens" in payload:
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        # Thinking models want the reasoning behind their own tool calls back. Other services
        # may reject the field, so it goes only to the model that wrote it.
        for message, sent in zip(messages, payload.get("messages", ()), strict=False):
            own = self.model_name in message.response_metadata.get(_REASONED_BY, ())
            if own and sent.get("tool_calls") and REASONING in message.additional_kwargs:
                sent[REASONING] = message.additional_kwargs[REASONING]
        return payload

    def _create_chat_result(
        self, response: Any, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        if isinstance(response, dict):
            replies = [choice["message"] for choice in response["choices"]]
        else:
            replies = [choice.message.model_extra or {} for choice in response.choices]
        for generation, reply in zip(result.generations, replies, strict=True):
            self._keep_reasoning(reply, generation.message)
        return result

    def _convert_chunk_to_generation_chunk(
        self,
        chunk: dict[str, Any],
        default_chunk_class: type,
        base_generation_info: dict[str, Any] | None,
    ) -> ChatGenerationChunk | None:
        converted = super()._convert_chunk_to_generation_chunk(
            chunk, default_chunk_class, base_generation_info
        )
        if converted and (choices := chunk.get("chunk", chunk).get("choices")):
            self._keep_reasoning(choices[0]["delta"], converted.message)
        return converted

    def _keep_reasoning(self, reply: Mapping[str, Any], message: BaseMessage) -> None:
        text = reply.get(REASONING) or reply.get("reasoning")
        if text and isinstance(text, str):
            message.additional_kwargs[REASONING] = text
        if reply.get(REASONING):
            # A mapping, because strings in metadata are concatenated when chunks merge.
            message.response_metadata[_REASONED_BY] = {self.model_name: None}

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        usage = _LastUsage()
        yield from map(usage.withhold, super()._stream(*args, **kwargs))
        yield from usage.release()

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        usage = _LastUsage()
        async for chunk in super()._astream(*args, **kwargs):
            yield usage.withhold(chunk)
        for chunk in usage.release():
            yield chunk


class _LastUsage:
    """Some services put a running total in every chunk, and LangChain would add them all up."""

    _usage: UsageMetadata | None = None

    def withhold(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        if isinstance(chunk.message, AIMessageChunk) and chunk.message.usage_metadata:
            self._usage, chunk.message.usage_metadata = chunk.message.usage_metadata, None
        return chunk

    def release(self) -> Iterator[ChatGenerationChunk]:
        if self._usage:
            yield ChatGenerationChunk(
                message=AIMessageChunk(content="", usage_metadata=self._usage)
            )
