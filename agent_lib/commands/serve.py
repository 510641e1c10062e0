"""`hookline serve`."""

import os
import sys
import threading
from typing import Annotated

import typer

from agent_lib.commands.options import (
    AgentOption,
    ContextOption,
    DbOption,
    StateOption,
    json_object,
)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8501,
    host: Annotated[str, typer.Option(help="Loopback, unless sign-in is set up.")] = "127.0.0.1",
    agent: AgentOption = None,
    db: DbOption = None,
    context: ContextOption = None,
    state: StateOption = None,
    browser: Annotated[bool, typer.Option(help="Open a browser when run at a desktop.")] = True,
) -> None:
    """Open the dashboard."""
    context_values, state_values = json_object(context, "--context"), json_object(state, "--state")

    import webbrowser

    from agent_lib.ui import server, shell

    def announce(url: str) -> None:
        typer.echo(f"Hookline is serving {launch.agent} at {url} (Ctrl-C stops it)")
        if browser and _at_desktop():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with server.listen(host, port) as listener:
        try:
            launch = shell.start(db, agent, context_values, state_values)
            server.run(listener, announce)
        finally:
            shell.close()


def _at_desktop() -> bool:
    # Without a display, `webbrowser` would start a text browser in this terminal.
    display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return bool(display) and sys.stdout.isatty()
