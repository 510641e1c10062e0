"""ASGI middleware that lets only signed-in people reach Streamlit."""

from collections.abc import Callable
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from agent_lib.ui.health import HEALTH_PATHS
from agent_lib.ui.signin.media import Media
from agent_lib.ui.signin.routes import SIGN_IN, open_paths
from agent_lib.ui.signin.sessions import COOKIE, HEADER, Session, Sessions, serving

IsLive = Callable[[Session], bool]


class Gate:
    def __init__(self, app: ASGIApp, sessions: Sessions, is_live: IsLive, media: Media) -> None:
        self.app = app
        self._sessions, self._is_live, self._media = sessions, is_live, media
        self._open = {*HEALTH_PATHS, *open_paths(sessions.settings)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope["type"] == "http" and scope["path"] in self._open):
            await self.app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        cookie = connection.cookies.get(COOKIE, "")
        session = self._sessions.read(cookie)
        if session is None or not self._is_live(session):
            await _refusal(connection)(scope, receive, send)
        elif scope["type"] == "websocket":
            MutableHeaders(scope=scope)[HEADER] = cookie
            serving.set(session)
            line = _Line(receive, send, lambda: self._is_live(session))
            await self.app(scope, line.receive, line.send)
        else:
            await self._media.guarding(self.app, session.person)(scope, receive, send)


class _Line:
    """A tab's connection. Once its session ends, no click gets in and nothing more gets out."""

    def __init__(self, receive: Receive, send: Send, is_live: Callable[[], bool]) -> None:
        self._receive, self._send, self._is_live = receive, send, is_live
        self._cut = False

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "websocket.receive" and await self._has_ended():
            return {"type": "websocket.disconnect", "code": 1000}
        return message

    async def send(self, message: Message) -> None:
        if message["type"] != "websocket.send" or not await self._has_ended():
            await self._send(message)

    async def _has_ended(self) -> bool:
        if not (self._cut or self._is_live()):
            self._cut = True
            leave = ForwardMsg()
            leave.auth_redirect.url = SIGN_IN
            await self._send({"type": "websocket.send", "bytes": leave.SerializeToString()})
        return self._cut


def _refusal(connection: HTTPConnection) -> ASGIApp:
    if connection.scope["type"] == "websocket":
        return WebSocketClose()
    if "text/html" not in connection.headers.get("accept", ""):
        return PlainTextResponse("Sign in first.", 401)
    path, query = connection.scope["path"], connection.scope["query_string"].decode("latin-1")
    wanted = f"{path}?{query}" if query else path
    return RedirectResponse(f"{SIGN_IN}?{urlencode({'next': wanted})}", 303)
