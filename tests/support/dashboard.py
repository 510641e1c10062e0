"""The dashboard in a process of its own.

with Dashboard("--agent", "my_agent.py:graph", cwd=folder) as dashboard:
    page.goto(dashboard.url + "/approvals")
"""

import http.client
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.environment import clean_environment

ROOT = Path(__file__).parents[2]
HOOKLINE = str(Path(sys.executable).with_name("hookline"))


def streamlit_run(script=ROOT / "app.py"):
    """Options that make a `Dashboard` start with `streamlit run`."""
    command = (sys.executable, "-m", "streamlit", "run", script)
    return {"command": command, "port_flag": "--server.port"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Dashboard:
    """`hookline serve ARGS`, or another `command` that takes its port after `port_flag`."""

    def __init__(self, *args, cwd, env=None, command=(HOOKLINE, "serve"), port_flag="--port"):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.cwd = Path(cwd)
        self.env = dict(env or {})
        self.process = None
        self._command = [str(part) for part in (*command, port_flag, self.port, *args)]
        self._log = None
        self._earlier_output = ""

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        """All that the server has printed, across restarts."""
        return self._earlier_output + (Path(self._log.name).read_text() if self._log else "")

    def start(self):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            self._command,
            cwd=self.cwd,
            env=clean_environment() | {"PYTHONUNBUFFERED": "1"} | self.env,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        deadline = time.monotonic() + 120
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The dashboard did not start:\n{self.output}")
            time.sleep(0.05)
        return self

    def stop(self, how=signal.SIGTERM):
        """End the server and return its exit status."""
        if self._log is None:
            return None
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()
            self._earlier_output = self.output
            self._log.close()
            self._log = None

    def kill(self):
        """End the server as a crash would."""
        self.stop(signal.SIGKILL)

    def restart(self):
        """Start again on the same port."""
        self.stop()
        return self.start()

    def get(self, path="/", headers=None):
        """The status, headers and body of one request."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("GET", path, headers=headers or {})
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def _answers(self):
        try:
            return self.get("/_stcore/health")[0] == 200
        except OSError:
            return False
