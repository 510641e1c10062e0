"""Short-term memory: a profile of the user, kept in the thread's state."""

import json
import operator
from typing import Annotated, Any, NotRequired

from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent_lib.agents.context import context_values
from agent_lib.agents.tools.definition import as_tool


class ProfileState(AgentState[Any]):
    # The reducer merges, so parallel calls can each set a field.
    profile: NotRequired[Annotated[dict[str, str], operator.or_]]


@as_tool
def get_profile(runtime: ToolRuntime[Any, Any]) -> str:
    """Look up what is known about the user in this conversation."""
    known = {**context_values(runtime.context), **runtime.state.get("profile", {})}
    return json.dumps({k: v for k, v in known.items() if v != ""}, ensure_ascii=False, default=str)


@as_tool
def update_profile(field: str, value: str, runtime: ToolRuntime[Any, Any]) -> Command[Any]:
    """Note one detail about the user, such as their name or city, for this conversation only."""
    done = ToolMessage(
        f"Set {field} to {value}.", tool_call_id=runtime.tool_call_id, name="update_profile"
    )
    return Command(update={"profile": {field: value}, "messages": [done]})
