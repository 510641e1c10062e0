"""How a function becomes a built-in tool."""

from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool


def as_tool(function: Callable[..., Any]) -> BaseTool:
    """Like `@tool`, but a `ToolException` becomes an error result that the model can act on."""
    return StructuredTool.from_function(function, handle_tool_error=True)
