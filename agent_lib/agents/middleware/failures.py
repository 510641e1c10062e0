"""What LangChain's fallback and tool error middleware are told about exceptions."""

from dataclasses import dataclass
from traceback import walk_tb

from langchain.agents.middleware import PIIDetectionError, ToolCallRequest
from langchain_core.language_models import BaseChatModel

from agent_lib.agents.middleware.prompt import render

_BUGS = (LookupError, AttributeError, TypeError, NameError, NotImplementedError, AssertionError)


def is_model_failure(error: Exception) -> bool:
    """For `fallback_on`: another model would only hide a bug in middleware, or a PII block."""
    if isinstance(error, _BUGS):
        # A provider's client raises these too, on a malformed reply.
        modules = (frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__))
        return BaseChatModel.__module__ in modules
    return not isinstance(error, PIIDetectionError)


@dataclass(frozen=True)
class ErrorText:
    """For `on_error`: a template with `{tool}`, `{kind}` and `{error}`."""

    template: str

    def __call__(self, error: Exception, request: ToolCallRequest) -> str:
        values = {"tool": request.tool_call["name"], "kind": type(error).__name__, "error": error}
        return render(self.template, values)
