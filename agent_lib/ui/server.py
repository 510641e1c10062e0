"""The web server around the pages."""

import asyncio
import errno
import logging
import runpy
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from starlette.middleware import Middleware

from agent_lib.agents.settings import load_settings
from agent_lib.agents.sign_in import SignIn
from agent_lib.records.errors import HooklineError, InvalidInput
from agent_lib.ui import config, health, shell
from agent_lib.ui.loopback import LoopbackOnly, check_address
from agent_lib.ui.signin import oidc
from agent_lib.ui.signin.gate import Gate
from agent_lib.ui.signin.media import Media
from agent_lib.ui.signin.routes import Entrance
from agent_lib.ui.signin.sessions import HEADER, USER_KEY, Sessions
from agent_lib.ui.site import SITE


def prepare() -> dict[str, Any]:
    """Put the shipped configuration in force, and return the arguments of `st.App`."""
    options = config.launched_with()
    try:
        sign_in = load_settings().sign_in
        check_address(options["server.address"] or "127.0.0.1", sign_in)
        arguments = {
            "lifespan": _lifespan,
            "routes": [health.route()],
            "middleware": [Middleware(LoopbackOnly, sign_in.host_names)],
            "on_script_error": shell.show_error,
        }
        if sign_in.enabled:
            options["server.trustedUserHeaders"] = {HEADER: USER_KEY}
            _put_behind(sign_in, arguments)
    except HooklineError as error:
        sys.exit(str(error))
    config.apply(options)
    logging.getLogger("streamlit.error_util").addFilter(_is_unexpected)
    return arguments


def _is_unexpected(record: logging.LogRecord) -> bool:
    """A `HooklineError` is told in full on the page, and needs no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], HooklineError))


def _put_behind(sign_in: SignIn, arguments: dict[str, Any]) -> None:
    sessions = Sessions(sign_in)
    media = Media(sessions)

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        media.watch()
        async with _lifespan(app):
            yield

    arguments |= {"lifespan": lifespan, "secrets": oidc.secrets_for(sign_in)}
    arguments["routes"] += Entrance(sessions).routes()
    arguments["middleware"].append(Middleware(Gate, sessions, shell.is_live, media))
    shell.require_sign_in(sessions)


@asynccontextmanager
async def _lifespan(_app: object) -> AsyncIterator[None]:
    shell.warm_up()
    try:
        yield
    finally:
        await asyncio.to_thread(shell.close)


def listen(host: str, port: int) -> socket.socket:
    check_address(host, load_settings().sign_in)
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
