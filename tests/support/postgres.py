"""A Postgres server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg
import pytest


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    return found and Path(found).parent


class Postgres:
    def __init__(self, durable=False):
        self._bin = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="hookline-postgres-"))
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._numbers = count(1)
        self._run("initdb", "--username=hookline", "--auth=trust", "--encoding=UTF8", "--no-sync")
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nmax_connections = 200\n"
                f"unix_socket_directories = ''\nfsync = {'on' if durable else 'off'}\n"
            )
        self.control("start")

    def url(self, name="postgres"):
        return f"postgresql://hookline@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def control(self, action):
        self._run("pg_ctl", action, "--wait", "--mode=fast", f"--log={self._folder / 'log'}")

    def close(self):
        self.control("stop")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._bin / program, "--pgdata", self._folder / "data", *arguments]
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(scope="session")
def postgres():
    if not _programs():
        pytest.skip("Postgres is not installed: Debian's postgresql package provides it.")
    server = Postgres()
    yield server
    server.close()
