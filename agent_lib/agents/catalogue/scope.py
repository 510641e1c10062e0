"""What an entry may refer to: the configuration, and the rest of its spec."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain import agents

from agent_lib.agents import tools
from agent_lib.agents.catalogue.entry import Choice, Entry, Options, Problem
from agent_lib.agents.middleware import McpTools
from agent_lib.agents.models import Models
from agent_lib.agents.recipe import Call, Source
from agent_lib.agents.settings import Settings
from agent_lib.records.findings import Finding

TOOLS = (
    "calculator",
    "current_time",
    "get_weather",
    "get_forecast",
    "get_profile",
    "update_profile",
    "remember",
    "recall",
    "list_files",
    "read_file",
    "write_file",
    "delete_file",
)
NEED_APPROVAL = ("write_file", "delete_file")

_SETTINGS = (("agent_lib.agents.settings", "load_settings"),)


@dataclass
class Scope:
    settings: Settings
    models: Models
    model: str
    """The agent's own model."""
    pinned: bool
    """Whether the spec names that model, rather than following the default."""
    entries: Sequence[Entry]
    context: Sequence[str]
    servers: dict[str, McpTools]
    """The MCP servers whose tools have been listed, shared by all agents."""
    tools: dict[str, bool] = field(default_factory=dict)
    """Every tool of the agent, and whether it needs approval."""
    state: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Where the agent differs from what its spec says."""

    def needs_approval(self, built_in_tool: str) -> bool:
        gated = (name for entry in self.entries for name in entry.gated_tools())
        return built_in_tool in (*NEED_APPROVAL, *gated)

    def valid(self, choice: Choice) -> list[str]:
        delegated = [name for entry in self.entries for name in entry.subagent_tools()]
        return {
            "models": self.models.names(),
            "tools": list(dict.fromkeys([*self.tools, *(delegated if choice.inherited else ())])),
            "built-in tools": list(TOOLS),
            "MCP servers": list(self.settings.mcp_servers),
            "context fields": list(self.context),
        }[choice.among]

    def check(self, options: Options, *, but: str = "") -> None:
        for name, choice in options.choices().items():
            given, valid = getattr(options, name), self.valid(choice)
            for value in [given] if isinstance(given, str) else given or ():
                if value not in valid and choice.among != but:
                    owner = "the agent's" if choice.among in ("tools", "context fields") else "the"
                    listed = ", ".join(valid) or "there are none"
                    raise Problem(name, f"{value!r} is not among {owner} {choice.among}: {listed}")

    def chat_model(self, name: str | None = None) -> Source:
        name = name or self.model
        code = self.models.source(name)
        imports = [("langchain.chat_models", "init_chat_model"), *[("os", "")] * ("os." in code)]
        if self.models.is_scripted(name):
            imports = [("agent_lib.agents.demo", "SCRIPTED_MODELS")]
        variable = re.sub(r"\W", "_", f"model_{name}", flags=re.ASCII)
        return Source(partial(self.models.get, name), code, tuple(imports), variable)

    def tool(self, name: str) -> Source:
        module = tools.__name__
        if name in vars(tools.Workspace):
            folder = str(self.settings.workspace)
            code = f"Workspace({folder!r}).tool({name!r})"
            return Source(
                lambda: tools.Workspace(folder).tool(name), code, ((module, "Workspace"),)
            )
        if name in vars(tools.OpenMeteo):
            urls = self.settings.weather_url, self.settings.geocoding_url
            code = f"OpenMeteo{urls!r}.tool({name!r})"
            imports: tuple[tuple[str, str], ...] = ((module, "OpenMeteo"),)
            if set("".join(urls)) & {"?", "@"}:
                # Such a URL can hold a key, so the script reads it from the settings.
                read = "load_settings().weather_url, load_settings().geocoding_url"
                code, imports = f"OpenMeteo({read}).tool({name!r})", imports + _SETTINGS
            return Source(lambda: tools.OpenMeteo(*urls).tool(name), code, imports)
        return Source(lambda: getattr(tools, name), name, ((module, name),))

    def workspace(self) -> str:
        return str(self.settings.workspace)

    def mcp(self, server: str) -> Source:
        def listed() -> McpTools:
            if server not in self.servers:
                self.servers[server] = McpTools(server, self.settings.mcp_servers[server])
            return self.servers[server]

        code = f"McpTools({server!r}, load_settings().mcp_servers[{server!r}])"
        return Source(listed, code, (("agent_lib.agents.middleware", "McpTools"), *_SETTINGS))

    def agent(self, model: str | None, tool_names: Sequence[str], **arguments: Any) -> Call:
        if {"get_profile", "update_profile"} & set(tool_names):
            arguments["state_schema"] = tools.ProfileState
        given = {key: value for key, value in arguments.items() if value}
        # Looked up now, not at import, so that it is the one that `instrument()` put in place.
        create_agent = agents.create_agent
        offered = [self.tool(name) for name in tool_names]
        return Call(create_agent, model=self.chat_model(model), tools=offered, **given)
