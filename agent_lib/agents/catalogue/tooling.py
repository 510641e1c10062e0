"""Entries that add, select or stand in for tools."""

from typing import Annotated, Any, Literal

from langchain.agents.middleware import (
    FilesystemFileSearchMiddleware,
    LLMToolEmulator,
    TodoListMiddleware,
)
from pydantic import Field, NonNegativeInt, PositiveInt

from agent_lib.agents.catalogue.entry import (
    Choice,
    Entry,
    InheritedTools,
    OwnModel,
    OwnProse,
    Problem,
    Prose,
    Text,
    Tools,
)
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.middleware import Subagent
from agent_lib.agents.middleware.selection import LenientToolSelector
from agent_lib.agents.recipe import Call, Source


class TodoList(Entry):
    """Gives the model a `write_todos` tool to plan with, and keeps the list in the state."""

    title = "Todo list"
    type: str = "todo_list"
    system_prompt: OwnProse = None
    tool_description: OwnProse = None

    def recipe(self, scope: Scope) -> Call:
        return Call(TodoListMiddleware, **self.options())

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        return {"write_todos": False}

    def added_state(self) -> tuple[str, ...]:
        return ("todos",)


class ToolSelector(Entry):
    """Asks a model which tools are relevant, and offers only those."""

    title = "Tool selector"
    type: str = "tool_selector"
    model: OwnModel = None
    max_tools: PositiveInt | None = None
    """By default, as many as it picks."""
    always_include: Tools = Field(default=[])
    """Offered on top of those picked."""
    system_prompt: OwnProse = None
    max_retries: NonNegativeInt = 1
    """Further attempts after a malformed selection."""
    on_parsing_failure: Literal["all", "none", "error"] = "all"
    """The tools to offer if the selection stays malformed."""

    def recipe(self, scope: Scope) -> Call:
        # With no model of its own it follows the request's, and so a router or a fallback.
        model = {"model": scope.chat_model(self.model)} if self.model else {}
        return Call(LenientToolSelector, **model, **self.options("model"))


class ToolEmulator(Entry):
    """Has a model make up tools' results. The tools do not run."""

    title = "Tool emulator"
    type: str = "tool_emulator"
    model: OwnModel = None
    tools: InheritedTools = Field(default=[])
    """By default, all."""

    def recipe(self, scope: Scope) -> Call:
        return Call(LLMToolEmulator, tools=self.tools or None, model=scope.chat_model(self.model))

    def for_subagent(self, scope: Scope, tools: list[str]) -> Call:
        return self.recipe(scope)


class FileSearch(Entry):
    """Adds `glob_search` and `grep_search`, over the workspace."""

    title = "File search"
    type: str = "file_search"
    use_ripgrep: bool = True
    """Use `rg` where it is installed."""
    max_file_size_mb: PositiveInt = 10
    """Larger files are skipped."""

    def recipe(self, scope: Scope) -> Call:
        return Call(FilesystemFileSearchMiddleware, root_path=scope.workspace(), **self.options())

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        return {"glob_search": False, "grep_search": False}


class Filesystem(Entry):
    """Adds deepagents' file tools, over files in the thread's state or in the workspace."""

    title = "Filesystem (deepagents)"
    extra = "deepagents"
    type: str = "filesystem"
    backend: Literal["state", "workspace"] = "state"
    """In the workspace, writing, editing and deleting need approval."""
    read_only: bool = False
    """Leave out `write_file`, `edit_file` and `delete`."""
    system_prompt: OwnProse = None
    tool_token_limit_before_evict: PositiveInt = 20_000
    """With the state backend, a longer tool result is moved into a file."""

    def recipe(self, scope: Scope) -> Call:
        from deepagents.backends import FilesystemBackend, StateBackend
        from deepagents.middleware import FilesystemMiddleware

        options = self.options("read_only") | {"backend": Call(StateBackend)}
        if self.backend == "workspace":
            # Eviction would write to the workspace with no approval.
            options |= {
                "backend": Call(FilesystemBackend, scope.workspace(), virtual_mode=True),
                "tool_token_limit_before_evict": None,
                "human_message_token_limit_before_evict": None,
            }
        return Call(FilesystemMiddleware, tools=list(self.added_tools(scope)), **options)

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        writing = () if self.read_only else ("write_file", "edit_file", "delete")
        reading = dict.fromkeys(("ls", "read_file", "glob", "grep"), False)
        return reading | dict.fromkeys(writing, self.backend == "workspace")


class Delegate(Entry):
    """A subagent inherits the approvals, PII rules, emulation and tool errors of its parent."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,50}$")] = "researcher"
    """Letters, digits, hyphens and underscores."""
    description: Text = "Looks things up and works things out. Give it one complete task."
    """What the main model is told about it."""
    system_prompt: Prose = "Carry out the task with your tools, and report what you found."
    """Its own instructions. It sees its task, and not the conversation."""
    model: OwnModel = None
    tools: Annotated[list[str], Choice("built-in tools")] = Field(default=[])
    """Built-in tools, which the main agent need not have."""

    @property
    def tool_name(self) -> str:
        return f"ask_{self.name}"

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        return {self.tool_name: False}

    def subagent_tools(self) -> list[str]:
        return list(dict.fromkeys(self.tools))

    def asks_for_approval(self, scope: Scope) -> bool:
        return any(map(scope.needs_approval, self.tools))

    def agent(self, scope: Scope) -> Call:
        tools = self.subagent_tools()
        inherited = (entry.for_subagent(scope, tools) for entry in scope.entries)
        stack = [recipe for recipe in inherited if recipe]
        options: dict[str, Any] = {"name": self.name, "system_prompt": self.system_prompt}
        return scope.agent(self.model, tools, middleware=stack, **options)


class SubagentEntry(Delegate):
    """Adds a tool, `ask_<name>`, that hands a task to another agent and returns its answer."""

    title = "Subagent"
    type: str = "subagent"

    def recipe(self, scope: Scope) -> Call:
        return Call(Subagent, self.agent(scope), description=self.description)


class DeepSubagent(Delegate):
    """Adds a subagent to deepagents' `task` tool. Several of these share one middleware."""

    title = "Subagent (deepagents)"
    extra = "deepagents"
    type: str = "deep_subagent"

    @property
    def tool_name(self) -> str:
        return "task"

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        return super().added_tools(scope) if self is self._team(scope)[0] else {}

    def recipe(self, scope: Scope) -> Call | None:
        from deepagents.backends import StateBackend
        from deepagents.middleware import SubAgentMiddleware

        team = self._team(scope)
        if self is not team[0]:
            if any(other is not self and other.name == self.name for other in team):
                raise Problem("name", f"another subagent is called {self.name!r}")
            return None
        subagents = [
            {"name": each.name, "description": each.description, "runnable": each.agent(scope)}
            for each in team
        ]
        return Call(
            SubAgentMiddleware,
            backend=Call(StateBackend),
            subagents=subagents,
            system_prompt="Use the `task` tool to hand a self-contained task to a subagent.",
        )

    def _team(self, scope: Scope) -> list["DeepSubagent"]:
        return [entry for entry in scope.entries if isinstance(entry, DeepSubagent)]


class Mcp(Entry):
    """Adds the tools of an MCP server that `hookline.toml` names."""

    title = "MCP tools"
    extra = "mcp"
    type: str = "mcp"
    server: Annotated[str, Choice("MCP servers")]
    """An `[mcp_servers.NAME]` table."""
    needs_approval: bool = True
    """Ask before each call to any of its tools."""

    def recipe(self, scope: Scope) -> Source:
        return scope.mcp(self.server)

    def added_tools(self, scope: Scope) -> dict[str, bool]:
        return {tool.name: self.needs_approval for tool in scope.mcp(self.server).make().tools}
