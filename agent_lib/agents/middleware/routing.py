"""Choosing the model for each call. List a router before a fallback, or it overrides it."""

from langchain_core.language_models import BaseChatModel

from agent_lib.agents.context import context_values
from agent_lib.agents.middleware.request import ChangeRequest, Request


class RouteByContext(ChangeRequest):
    """Uses `model` when a context field, such as the user's tier, has a given value."""

    def __init__(self, field: str, equals: str, model: BaseChatModel) -> None:
        self.field, self.equals, self.model = field, equals, model

    @property
    def name(self) -> str:
        return f"RouteByContext[{self.field}={self.equals}]"

    def change(self, request: Request) -> Request:
        value = context_values(request.runtime.context).get(self.field)
        chosen = str(value).casefold() == self.equals.casefold()
        return request.override(model=self.model) if chosen else request


class RouteByLength(ChangeRequest):
    """Uses `model` once the request holds more than `longer_than` messages."""

    def __init__(self, longer_than: int, model: BaseChatModel) -> None:
        self.longer_than, self.model = longer_than, model

    @property
    def name(self) -> str:
        return f"RouteByLength[{self.longer_than}]"

    def change(self, request: Request) -> Request:
        chosen = len(request.messages) > self.longer_than
        return request.override(model=self.model) if chosen else request
