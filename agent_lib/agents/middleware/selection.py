"""A tool selector that survives any answer of the model that selects."""

from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import LLMToolSelectorMiddleware
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableLambda

from agent_lib.agents.middleware.request import Request


class LenientToolSelector(LLMToolSelectorMiddleware[Any, Any]):
    """Counts prose, and a tool that does not exist, as a malformed selection.

    The library's class raises on both, whatever `max_retries` and `on_parsing_failure` say.
    """

    @property
    def name(self) -> str:
        return LLMToolSelectorMiddleware.__name__

    def _prepare_selection_request(self, request: Request) -> Any:
        if (selection := super()._prepare_selection_request(request)) is None:
            return None
        picker: Any = _Picker(selection.model, selection.valid_tool_names, self.always_include)
        return replace(selection, model=picker)


@dataclass(frozen=True)
class _Picker:
    """Stands in for the model, and gives None for a malformed selection."""

    model: BaseChatModel
    choices: list[str]
    included: list[str]

    def with_structured_output(self, schema: dict[str, Any]) -> Runnable[Any, Any]:
        picking = self.model.with_structured_output(schema) | self._checked
        nothing = RunnableLambda[Any, Any](lambda _: None)
        return picking.with_fallbacks([nothing], exceptions_to_handle=(OutputParserException,))

    def _checked(self, selection: Any) -> Any:
        names = selection.get("tools") if isinstance(selection, dict) else None
        if not isinstance(names, list):
            return None
        picked = [name for name in names if name not in self.included]
        return {"tools": picked} if all(name in self.choices for name in picked) else None
