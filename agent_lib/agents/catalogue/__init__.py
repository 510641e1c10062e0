"""The middleware that a spec can name.

One entry drives its form, validation, construction and export.
"""

from agent_lib.agents.catalogue import context, limits, reliability, safety, tooling
from agent_lib.agents.catalogue.entry import Entry

__all__ = ["CATALOGUE", "Entry", "place_for"]

# In a sound order for a stack: personal data is removed before any model can see it, a router
# comes before the fallback that it would override, and a fallback before the retries it contains.
_ENTRIES: tuple[type[Entry], ...] = (
    safety.InputGuardEntry,
    safety.Pii,
    safety.OutputFilterEntry,
    safety.HumanInTheLoop,
    limits.ModelCallLimit,
    limits.ToolCallLimit,
    context.Summarization,
    context.DeleteMessagesEntry,
    context.TrimMessagesEntry,
    context.ContextEditing,
    context.DynamicPromptEntry,
    tooling.TodoList,
    tooling.FileSearch,
    tooling.Filesystem,
    tooling.SubagentEntry,
    tooling.DeepSubagent,
    tooling.Mcp,
    reliability.RouteByContextEntry,
    reliability.RouteByLengthEntry,
    reliability.ModelFallback,
    reliability.ModelRetry,
    tooling.ToolSelector,
    context.PromptCaching,
    safety.ToolAuditEntry,
    reliability.ToolError,
    reliability.ToolRetry,
    tooling.ToolEmulator,
)

CATALOGUE: dict[str, type[Entry]] = {
    entry.model_fields["type"].default: entry for entry in _ENTRIES
}


def place_for(new: str, stack: list[str]) -> int:
    """Where to insert an entry in a stack of entry types, so that the two work together."""
    later = list(CATALOGUE)[list(CATALOGUE).index(new) + 1 :]
    return next((index for index, kind in enumerate(stack) if kind in later), len(stack))
