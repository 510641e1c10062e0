"""Saying in plain words why a run failed."""

import httpx
from langchain.agents.middleware import PIIDetectionError
from langchain_core import exceptions as errors
from langgraph.errors import GraphRecursionError

from agent_lib.records.errors import StorageError
from agent_lib.records.runs import Failure
from agent_lib.tracing.policy import Halt
from agent_lib.tracing.recorder import describe


class Refused(Halt):
    """A guard ended the run."""

    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure


_CAUSES: list[tuple[tuple[type[BaseException], ...], Failure, str]] = [
    (
        (errors.ModelAuthenticationError, errors.ModelPermissionDeniedError),
        "auth",
        "The provider refused the API key. Check the key, and that it is for this base URL.",
    ),
    (
        (errors.ModelNotFoundError,),
        "unknown_model",
        "The provider does not know this model. Check the model's name and the base URL.",
    ),
    (
        (errors.ModelRateLimitError,),
        "rate_limit",
        "The provider's rate limit or quota was reached. Wait, then retry.",
    ),
    (
        (errors.ContextOverflowError,),
        "context_length",
        "The conversation is too long for the model. Start a new thread, or trim or summarize.",
    ),
    (
        (errors.ModelTimeoutError, httpx.TimeoutException),
        "timeout",
        "The model did not answer in time. Retry, or raise its timeout.",
    ),
    (
        (errors.ModelConnectionError,),
        "unreachable",
        "The connection to the model's server failed. Check the base URL and the network.",
    ),
    ((errors.IncompleteStreamError,), "provider", "The reply broke off before its end."),
    ((PIIDetectionError,), "blocked", "The agent's PII middleware blocked this turn."),
    ((errors.ModelError,), "provider", "The model's provider answered with an error."),
    ((GraphRecursionError,), "limit", "The graph reached its recursion limit."),
]


def explain(error: BaseException) -> tuple[Failure, str]:
    if isinstance(error, Refused):
        return error.failure, str(error)
    if isinstance(error, StorageError):
        return "storage", str(error)
    kind = errors.ContextOverflowError if _overflowed(error) else type(error)
    for kinds, failure, advice in _CAUSES:
        if issubclass(kind, kinds):
            return failure, f"{advice} ({describe(error)})"
    if "LimitExceeded" in type(error).__name__:
        return "limit", describe(error)
    return "agent", describe(error)


def _overflowed(error: BaseException) -> bool:
    """LangChain knows only OpenAI's own words for this."""
    said = f"{getattr(error, 'code', '')} {error}".lower()
    words = ("context_length_exceeded", "maximum context length")
    return isinstance(error, errors.ModelError) and any(each in said for each in words)
