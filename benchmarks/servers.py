"""Hookline's dashboard and its peers, each on a loopback port with no telemetry."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.costs import HOOKLINE
from benchmarks.results import require
from tests.support.dashboard import free_port

_SUBJECTS = Path(__file__).with_name("subjects")
_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    started: float
    """When its process was started, by `time.perf_counter`."""


Serving = AbstractContextManager[Server]


def hookline(*arguments: str) -> Serving:
    port = free_port()
    return _serving([HOOKLINE, "serve", "--port", str(port), *arguments], port)


def streamlit() -> Serving:
    port = free_port()
    settings = {
        "server.address": _HOST,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.serverAddress": _HOST,
        "browser.gatherUsageStats": "false",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    script = shutil.copy(_SUBJECTS / "streamlit_chat.py", ".")
    return _serving([peers.program("Streamlit", "streamlit"), "run", script, *flags], port)


def chainlit(earlier: int) -> Serving:
    port = free_port()
    script = shutil.copy(_SUBJECTS / "chainlit_chat.py", ".")
    command = [peers.program("Chainlit", "chainlit"), "run", script, "--headless"]
    return _serving([*command, "--host", _HOST, "--port", str(port)], port, EARLIER=str(earlier))


def phoenix() -> Serving:
    """Read-only, since otherwise its gRPC collector listens on every interface."""
    port = free_port()
    return _serving(
        [peers.program("Phoenix", "phoenix"), "serve", "--read-only"],
        port,
        PHOENIX_HOST=_HOST,
        PHOENIX_PORT=str(port),
        PHOENIX_WORKING_DIR=str(Path("phoenix").resolve()),
        PHOENIX_TELEMETRY_ENABLED="false",
        PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
        FASTMCP_CHECK_FOR_UPDATES="off",
    )


@contextmanager
def _serving(command: list[str], port: int, **environment: str) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, env=os.environ | environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            while not _listening(port):
                if process.poll() is not None or time.perf_counter() > started + 180:
                    printed = Path(log.name).read_text()
                    raise RuntimeError(f"{Path(command[0]).name} did not start.\n{printed}")
                time.sleep(0.02)
            yield Server(f"http://{_HOST}:{port}", process.pid, started)
            sockets = psutil.Process(process.pid).net_connections()
            hosts = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
            require(hosts == {_HOST}, f"{Path(command[0]).name} has sockets on {hosts}")
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
