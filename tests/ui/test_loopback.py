import asyncio

import pytest
from starlette.responses import PlainTextResponse

from agent_lib.ui.loopback import LoopbackOnly


def status(host, listening_on="127.0.0.1", origin=None):
    headers = [(b"host", host.encode())] + ([(b"origin", origin.encode())] if origin else [])
    scope = {"type": "http", "headers": headers, "server": (listening_on, 8501)}
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(LoopbackOnly(PlainTextResponse("page"))(scope, None, send))
    return sent[0]["status"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:8501", "[::1]:8501"])
def test_loopback_names_are_served(host):
    assert status(host) == status(host, origin=f"http://{host}") == 200


@pytest.mark.parametrize("host", ["", "[", "other.test", "localhost.other.test", "127.0.0.1.test"])
def test_other_names_are_refused(host):
    assert status(host) == 403


@pytest.mark.parametrize("origin", ["null", "http://localhost:3000", "http://other.test"])
def test_other_origins_are_refused(origin):
    assert status("localhost:8501", origin=origin) == 403


def test_a_request_that_arrived_on_another_interface_is_refused():
    assert status("localhost", listening_on="192.0.2.1") == 403
