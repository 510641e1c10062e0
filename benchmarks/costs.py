"""The time and memory that another process spends."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.results import require

HOOKLINE = str(Path(sys.executable).with_name("hookline"))
_SAMPLE_SECONDS = 0.01


@dataclass
class Cost:
    seconds: float = 0.0
    cpu: float = 0.0
    peak: int = 0
    """The most resident memory seen, in bytes."""
    before: int = 0
    """Resident memory at the start."""


def cpu_seconds(pid: int) -> float:
    """Of a process and all that it started, living or not."""
    total, root = 0.0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def resident(pid: int) -> int:
    """Of a process and all that it started."""
    root = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (root, *root.children(recursive=True)))


@contextmanager
def watched(pid: int) -> Iterator[Cost]:
    """What the process spends during the block. The cost is filled in when the block ends."""
    process, done = psutil.Process(pid), threading.Event()
    cost = Cost(before=process.memory_info().rss)

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            cost.peak = max(cost.peak, process.memory_info().rss)
            cost.cpu = sum(process.cpu_times()[:2]) - before

    def keep_sampling() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            sample()

    before, began = sum(process.cpu_times()[:2]), time.perf_counter()
    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - began
        done.set()
        sampler.join()
        sample()


def run(*command: str, stdin: str = "/dev/null", status: int = 0) -> tuple[Cost, str]:
    """A command's cost, and what it printed."""
    with Path(stdin).open("rb") as given, tempfile.TemporaryFile() as printed:
        began = time.perf_counter()
        with (
            subprocess.Popen(command, stdin=given, stdout=printed, stderr=printed) as process,
            watched(process.pid) as cost,
        ):
            process.wait()
        cost.seconds = time.perf_counter() - began
        printed.seek(0)
        output = printed.read().decode(errors="replace")
    ending = " ".join(output[-200:].split())
    require(process.returncode == status, f"exit status {process.returncode}: {ending}")
    return cost, output
