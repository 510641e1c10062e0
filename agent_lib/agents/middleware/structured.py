"""Holding a structured response to its JSON Schema, which LangChain passes on unchecked."""

import json
import re
from collections.abc import Generator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelResponse
from langchain.agents.structured_output import StructuredOutputValidationError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.runtime import Runtime
from referencing import Registry

from agent_lib.agents.middleware.request import (
    AsyncHandler,
    Handler,
    Request,
    Response,
    with_instructions,
)
from agent_lib.records.errors import HooklineError

_FEEDBACK = "Your answer does not fit the schema: "
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.S)
_FENCE = re.compile(r"^```(?:json)?\s*(?=\{)", re.M | re.I)


class InvalidResponse(HooklineError):
    """The model kept giving answers that do not fit the schema."""


class ValidateResponse(AgentMiddleware[Any, Any, Any]):
    """Tells the model what is wrong with its answer and asks again, `retries` times at most.

    An agent with no `response_format` is given the schema in its system prompt, and its reply is
    parsed. That suits gateways that support neither forced tool calls nor a response format.
    """

    def __init__(self, schema: dict[str, Any], retries: int = 2) -> None:
        self.schema, self.retries = schema, retries
        # An empty registry keeps a `$ref` from being fetched over the network.
        self._validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        """A turn that ends early must not pass off the last turn's response as its own."""
        return None if state.get("structured_response") is None else {"structured_response": None}

    def wrap_model_call(self, request: Request, handler: Handler) -> Response:
        attempts = self._attempts(request)
        step = next(attempts)
        while not isinstance(step, ModelResponse):
            try:
                response = handler(step)
            except StructuredOutputValidationError as error:
                response = ModelResponse([error.ai_message])
            step = attempts.send(response)
        return step

    async def awrap_model_call(self, request: Request, handler: AsyncHandler) -> Response:
        attempts = self._attempts(request)
        step = next(attempts)
        while not isinstance(step, ModelResponse):
            try:
                response = await handler(step)
            except StructuredOutputValidationError as error:
                response = ModelResponse([error.ai_message])
            step = attempts.send(response)
        return step

    def _attempts(self, request: Request) -> Generator[Request | Response, Response, None]:
        """Yields each request to make, and at last the response to return."""
        if request.response_format is None:
            schema = json.dumps(self.schema, ensure_ascii=False)
            ask = (
                "Give your final answer as one JSON object, and nothing else, in this JSON Schema:"
            )
            request = with_instructions(request, f"{ask}\n{schema}")
        for _ in range(self.retries + 1):
            response = yield request
            reply = next(m for m in response.result if isinstance(m, AIMessage))
            if reply.tool_calls or reply.invalid_tool_calls:
                yield self._checked_call(request, response)
                return
            try:
                value = _parse(reply.text)
            except ValueError as error:
                faults = f"it is not a JSON object ({error})"
            else:
                faults = self._faults(value)
                if not faults:
                    yield replace(response, structured_response=value)
                    return
            marked = {"lc_source": "structured_output"}
            feedback = HumanMessage(f"{_FEEDBACK}{faults}. Answer again.", additional_kwargs=marked)
            request = request.override(messages=[*request.messages, reply, feedback])
        raise self._giving_up(faults)

    def _checked_call(self, request: Request, response: Response) -> Response:
        """An answer given as a tool call gets an error result, and the agent's loop asks again."""
        value = response.structured_response
        if value is None or not (faults := self._faults(value)):
            return response
        turn = takewhile(lambda m: not isinstance(m, HumanMessage), reversed(request.messages))
        refused = sum(isinstance(m, ToolMessage) and m.text.startswith(_FEEDBACK) for m in turn)
        if refused >= self.retries:
            raise self._giving_up(faults)
        reply, result = response.result
        refusal = {"content": f"{_FEEDBACK}{faults}. Answer again.", "status": "error"}
        return ModelResponse([reply, result.model_copy(update=refusal)])

    def _faults(self, value: Any) -> str:
        errors = islice(self._validator.iter_errors(value), 10)
        return "; ".join(f"at {error.json_path}, {error.message[:300]}" for error in errors)

    def _giving_up(self, faults: str) -> InvalidResponse:
        return InvalidResponse(
            f"The model's answer did not fit the response schema in {self.retries + 1} "
            f"attempt(s): {faults}."
        )


def _parse(text: str) -> Any:
    """The object in a reply, which may come with a code fence or a sentence around it."""
    text = _THINKING.sub("", text)
    start = fenced.end() if (fenced := _FENCE.search(text)) else text.find("{")
    return json.JSONDecoder(parse_constant=_refuse).raw_decode(text, max(start, 0))[0]


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")
