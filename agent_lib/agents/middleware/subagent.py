"""Another agent, offered to the model as a tool."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import StructuredTool
from langgraph.pregel import Pregel


class Subagent(AgentMiddleware[Any, Any, Any]):
    """Adds the tool `ask_<agent's name>`. The subagent sees its task, not the conversation."""

    def __init__(self, agent: Pregel[Any, Any, Any, Any], description: str) -> None:
        self.agent = agent

        def ask(task: str, runtime: ToolRuntime[Any, Any]) -> str:
            return _answer(agent.invoke({"messages": [("user", task)]}, context=runtime.context))

        async def ask_async(task: str, runtime: ToolRuntime[Any, Any]) -> str:
            state = await agent.ainvoke({"messages": [("user", task)]}, context=runtime.context)
            return _answer(state)

        self.tools = [
            StructuredTool.from_function(ask, ask_async, f"ask_{agent.name}", description)
        ]

    @property
    def name(self) -> str:
        return f"Subagent[{self.agent.name}]"


def _answer(state: Any) -> str:
    return str(state["messages"][-1].text)
