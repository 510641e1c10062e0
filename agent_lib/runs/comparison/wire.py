"""The HTTP transport under a provider's client during a contender's model call."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from agent_lib.runs.comparison.faults import MARK, REFUSALS, ModelCall

# Worded as the providers do, since their LangChain packages tell an overflow by its message.
_BODIES = {
    "429": ("rate_limit_error", "rate_limit_exceeded", "Rate limit reached"),
    "500": ("api_error", "server_error", "Internal server error"),
    "401": ("authentication_error", "invalid_api_key", "Invalid API key"),
    "overflow": ("invalid_request_error", "context_length_exceeded", "prompt is too long"),
}
_DROPPED = f"peer closed connection without sending complete message body ({MARK})"


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Counts the requests of one call, and answers those that a fault meets."""

    def __init__(self, inner: Any, call: ModelCall) -> None:
        self._inner, self._call = inner, call

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        time.sleep(self._begin(request))
        with self._noting_errors():
            return self._end(self._refusal() or self._inner.handle_request(request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await asyncio.sleep(self._begin(request))
        with self._noting_errors():
            return self._end(self._refusal() or await self._inner.handle_async_request(request))

    def _begin(self, request: httpx2.Request) -> float:
        timeout = request.extensions.get("timeout", {}).get("read")
        return self._call.begin_request(str(request.url), timeout)

    def _refusal(self) -> httpx2.Response | None:
        self._call.execution.check()
        if (fault := self._call.refused) is None:
            return None
        if fault.kind == "timeout":
            raise httpx2.ReadTimeout(f"timed out ({MARK})")
        if fault.kind not in REFUSALS:
            raise httpx2.RemoteProtocolError(_DROPPED)
        kind, code, message = _BODIES[fault.kind]
        error = {"type": kind, "code": code, "message": f"{message} ({MARK})"}
        return httpx2.Response(REFUSALS[fault.kind][0], json={"type": "error", "error": error})

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            timed_out = isinstance(error, httpx2.TimeoutException)
            self._call.end_request("timeout" if timed_out else "connection lost")
            raise

    def _end(self, response: httpx2.Response) -> httpx2.Response:
        call = self._call
        call.end_request(str(response.status_code) if response.is_error else None)
        if not (call.fault and call.fault.kind == "drop" and response.is_success):
            return response
        headers = {"content-type": response.headers.get("content-type", "")}
        return httpx2.Response(response.status_code, headers=headers, stream=_Cut(response, call))


class _Cut(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Hands a body on a line at a time, so that it can break off between any two events."""

    def __init__(self, response: httpx2.Response, call: ModelCall) -> None:
        self._response, self._call = response, call

    def __iter__(self) -> Iterator[bytes]:
        for data in self._response.iter_bytes():
            yield from self._lines(data)
        raise httpx2.RemoteProtocolError(_DROPPED)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self._response.aiter_bytes():
            for line in self._lines(data):
                yield line
        raise httpx2.RemoteProtocolError(_DROPPED)

    def close(self) -> None:
        self._response.close()

    async def aclose(self) -> None:
        await self._response.aclose()

    def _lines(self, data: bytes) -> Iterator[bytes]:
        for line in data.splitlines(keepends=True):
            if self._call.cut:
                raise httpx2.RemoteProtocolError(_DROPPED)
            yield line
