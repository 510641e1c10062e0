"""An object in another process, whose methods are called one at a time over its standard streams.

This is how contenders from different venvs take turns within one run.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Self


class Remote:
    """Starts `benchmarks.subjects.NAME`, which passes a class to `serve`."""

    def __init__(self, name: str, *arguments: str, python: str = sys.executable) -> None:
        self._name = " ".join([name, *arguments[:1]])
        command = [python, "-m", f"benchmarks.subjects.{name}", *arguments]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self._process.pid

    def call(self, method: str, *arguments: Any) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(json.dumps([method, arguments]).encode() + b"\n")
        requests.flush()
        if not (reply := replies.readline()):
            raise RuntimeError(f"{self._name} ended in {method}(). Its error is above.")
        return json.loads(reply)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._process.communicate(timeout=30)
        finally:
            self._process.kill()
            self._process.wait()


def serve(make: Callable[..., object]) -> None:
    """Answer a `Remote` until it hangs up. Whatever else is printed goes to stderr."""
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        subject = make(*sys.argv[1:])
        for line in sys.stdin:
            method, arguments = json.loads(line)
            print(json.dumps(getattr(subject, method)(*arguments)), file=replies, flush=True)
        if close := getattr(subject, "close", None):
            close()
