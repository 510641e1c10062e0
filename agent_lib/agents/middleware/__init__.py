"""Hookline's own middleware, each small enough to read as an example.

Exported agents import from here, and so may yours.
"""

from agent_lib.agents.middleware.audit import ToolAudit
from agent_lib.agents.middleware.failures import ErrorText, is_model_failure
from agent_lib.agents.middleware.history import DeleteMessages, TrimMessages
from agent_lib.agents.middleware.mcp import McpTools
from agent_lib.agents.middleware.pii import PiiDetector
from agent_lib.agents.middleware.prompt import DynamicPrompt
from agent_lib.agents.middleware.routing import RouteByContext, RouteByLength
from agent_lib.agents.middleware.screening import InputGuard, OutputFilter
from agent_lib.agents.middleware.structured import ValidateResponse
from agent_lib.agents.middleware.subagent import Subagent
from agent_lib.agents.middleware.tokens import count_tokens

__all__ = [
    "DeleteMessages",
    "DynamicPrompt",
    "ErrorText",
    "InputGuard",
    "McpTools",
    "OutputFilter",
    "PiiDetector",
    "RouteByContext",
    "RouteByLength",
    "Subagent",
    "ToolAudit",
    "TrimMessages",
    "ValidateResponse",
    "count_tokens",
    "is_model_failure",
]
