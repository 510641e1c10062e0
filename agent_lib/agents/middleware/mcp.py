"""The tools of a Model Context Protocol server."""

import asyncio
from collections.abc import Mapping
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware

from agent_lib.agents.loop import submit
from agent_lib.records.errors import LoadError

CONNECT_SECONDS = 30


class McpTools(AgentMiddleware[Any, Any, Any]):
    """Lists the server's tools once. They are async only, and each call opens a new session."""

    def __init__(self, server: str, connection: Mapping[str, Any]) -> None:
        from langchain_mcp_adapters.tools import load_mcp_tools

        self.server = server
        program = {"transport": "stdio", "args": []}
        defaults = program if "command" in connection else {"transport": "streamable_http"}
        listing = load_mcp_tools(None, connection=cast(Any, {**defaults, **connection}))
        try:
            self.tools = submit(asyncio.wait_for(listing, CONNECT_SECONDS)).result()
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            # The exception's own text can quote a URL with a key in it.
            raise LoadError(
                f"The MCP server {server!r} did not list its tools ({type(cause).__name__}). "
                "Check its command or URL in hookline.toml."
            ) from error

    @property
    def name(self) -> str:
        return f"McpTools[{self.server}]"
