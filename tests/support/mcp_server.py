"""An MCP server on standard input and output, with one tool."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("shouting", log_level="ERROR")


@server.tool()
def shout(text: str) -> str:
    """Say it louder."""
    return text.upper()


if __name__ == "__main__":
    server.run()
