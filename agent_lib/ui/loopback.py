"""Keeps the dashboard to this machine or to its configured names, and pages to their origin."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from agent_lib.agents.sign_in import SignIn
from agent_lib.records.errors import InvalidInput
from agent_lib.ui.health import HEALTH_PATHS

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def check_address(host: str, sign_in: SignIn) -> None:
    sign_in.require_secrets()
    if is_loopback(host):
        return
    if not sign_in.enabled:
        raise InvalidInput(
            f"Hookline will not listen on {host!r}: it has no sign-in, so anyone who could reach "
            "it could run your agent's tools. Use 127.0.0.1, localhost or ::1, or set up sign-in "
            "(docs/team.md). From another machine, you can also forward the port: "
            "ssh -L 8501:127.0.0.1:8501 THIS_MACHINE"
        )
    if not sign_in.host_names:
        raise InvalidInput(
            f"To listen on {host!r}, Hookline needs the address that people will open. Set url "
            "under [sign_in] in hookline.toml, such as https://hookline.example.com."
        )


class LoopbackOnly:
    """ASGI middleware that refuses foreign requests and sets the security headers.

    `names` are the hosts that it answers to from anywhere. Give some only behind sign-in.
    """

    def __init__(self, app: ASGIApp, names: frozenset[str] = frozenset()) -> None:
        self.app = app
        self._names = names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] != "lifespan" and (reason := _refusal(scope, self._names)):
            app = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_headers)


def _refusal(scope: Scope, names: frozenset[str]) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # An ASGI server that someone else configured may listen on every interface.
    listening_on, _ = scope.get("server") or ("", None)
    if not (names or is_loopback(listening_on)):
        return "Hookline answers only on this machine's loopback address."
    # A load balancer asks each dashboard by its own address.
    if names and scope["path"] in HEALTH_PATHS:
        return None
    # A web page can point its own host name at 127.0.0.1, but cannot change the name it sends.
    if not (is_loopback(name := _host_name(host)) or name in names):
        expected = "at the address in sign_in.url" if names else "as localhost or 127.0.0.1"
        return f"Open Hookline {expected}. It answers to no other host name."
    # Streamlit alone would let a page on any other local port open a session.
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return "Hookline answers only its own pages."
    return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
