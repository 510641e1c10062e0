"""`GET /healthz`, for a load balancer. It needs no sign-in and says only whether all is well."""

import asyncio

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from agent_lib.records.errors import HooklineError
from agent_lib.ui import shell

PATH = "/healthz"
HEALTH_PATHS = (PATH, "/_stcore/health")
_PATIENCE_SECONDS = 3


def route() -> Route:
    probe: asyncio.Task[bool] | None = None

    async def health(_request: Request) -> Response:
        nonlocal probe
        # A database that has gone is waited for, so requests share the probe that is under way.
        if probe is None or probe.done():
            probe = asyncio.create_task(asyncio.to_thread(_answers))
        mine = probe
        await asyncio.wait([mine], timeout=_PATIENCE_SECONDS)
        text, status = ("ok", 200) if mine.done() and mine.result() else ("unavailable", 503)
        return PlainTextResponse(text, status, {"Cache-Control": "no-store"})

    return Route(PATH, health)


def _answers() -> bool:
    try:
        shell.unrestricted().ping()
    except HooklineError:
        return False
    return True
