"""The web server around the pages."""

import asyncio
import errno
import runpy
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from starlette.middleware import Middleware

from agent_lib.records.errors import InvalidInput
from agent_lib.ui import config, shell
from agent_lib.ui.loopback import LoopbackOnly, require_loopback
from agent_lib.ui.site import SITE


def prepare() -> dict[str, Any]:
    """Put the shipped configuration in force, and return the arguments of `st.App`."""
    options = config.launched_with()
    try:
        require_loopback(options["server.address"] or "127.0.0.1")
    except InvalidInput as error:
        sys.exit(str(error))
    config.apply(options)
    return {
        "lifespan": _lifespan,
        "middleware": [Middleware(LoopbackOnly)],
        "on_script_error": shell.show_error,
    }


@asynccontextmanager
async def _lifespan(_app: object) -> AsyncIterator[None]:
    shell.warm_up()
    try:
        yield
    finally:
        await asyncio.to_thread(shell.close)


def listen(host: str, port: int) -> socket.socket:
    require_loopback(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidInput(
                f"Port {port} is already in use, perhaps by another Hookline. "
                "Stop that program, or choose another port with --port."
            ) from error
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error


def run(listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Serve until a signal arrives. `announce` gets the dashboard's URL."""
    host, port = listener.getsockname()[:2]
    config.apply({"server.address": host, "server.port": port})
    # Not imported as `app`: that may be the name of the user's own module.
    app = runpy.run_path(str(SITE / "app.py"), run_name="hookline_app")["app"]
    settings = uvicorn.Config(
        app,
        log_level="warning",
        proxy_headers=False,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    # Uvicorn shuts down and then raises the signal again. As a KeyboardInterrupt it would leave
    # Python waiting for any thread that a tool still occupies.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    uvicorn.Server(settings).run(sockets=[listener])
