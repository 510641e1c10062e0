"""The base of middleware that only changes the model's request."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage

Middleware = AgentMiddleware[Any, Any, Any]
Request = ModelRequest[Any]
Response = ModelResponse[Any]
Handler = Callable[[Request], Response]
AsyncHandler = Callable[[Request], Awaitable[Response]]


class ChangeRequest(AgentMiddleware[Any, Any, Any], ABC):
    @abstractmethod
    def change(self, request: Request) -> Request: ...

    def wrap_model_call(self, request: Request, handler: Handler) -> Response:
        return handler(self.change(request))

    async def awrap_model_call(self, request: Request, handler: AsyncHandler) -> Response:
        return await handler(self.change(request))


def with_instructions(request: Request, text: str) -> Request:
    """The request, with a paragraph added to its system prompt."""
    content = request.system_message.content if request.system_message else ""
    if isinstance(content, list):
        system = SystemMessage([*content, {"type": "text", "text": f"\n\n{text}"}])
    else:
        system = SystemMessage(f"{content}\n\n{text}" if content else text)
    return request.override(system_message=system)
