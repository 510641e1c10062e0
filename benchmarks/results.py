"""What was measured, as a Markdown table and as JSON."""

import json
import os
import platform
import subprocess
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from benchmarks.workspace import ROOT


class WrongWork(Exception):
    """What was timed is not the work that the benchmark claims, so its figure is void."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise WrongWork(complaint)


@dataclass(frozen=True)
class Result:
    what: str
    target: str
    measured: str
    met: bool | None
    """None for a figure that has no target."""
    samples: dict[str, Any] = field(default_factory=dict)


def duration(seconds: float) -> str:
    if abs(seconds) >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if abs(seconds) < 0.02 else 0}f} ms"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def against(
    what: str, target: str, ours: float, theirs: dict[str, float], most: float, samples: Any
) -> Result:
    """A time that may be at most `most` times the best of the others."""
    ratio = ours / min(theirs.values())
    others = ", ".join(f"{name} {duration(seconds)}" for name, seconds in theirs.items())
    measured = f"{duration(ours)}, or {ratio:.2f}× ({others})"
    return Result(what, target, measured, ratio <= most, {"seconds": samples})


class Report:
    def __init__(self, quick: bool) -> None:
        self.failed = False
        self._quick = quick
        self._began = datetime.now()
        self._machine = _machine()
        self._results: list[tuple[str, Result]] = []

    def add(self, row: str, result: Result) -> None:
        self._results.append((row, result))

    def fail(self, row: str, error: Exception) -> None:
        self.failed = True
        reason = str(error).partition("\n")[0].replace("|", "/")[:200]
        self.add(row, Result(row, "", f"not measured: {reason}", False))

    def markdown(self) -> str:
        verdicts = {True: "met", False: "**missed**", None: ""}
        lines = [f"{self._began:%Y-%m-%d}, {self._machine}."]
        if self._quick:
            lines.append("These are --quick sizes, which say nothing about the targets.")
        lines += ["", "| What | Target | Measured | Result |", "|---|---|---|---|"]
        for _, each in self._results:
            lines.append(
                f"| {each.what} | {each.target} | {each.measured} | {verdicts[each.met]} |"
            )
        return "\n".join(lines)

    def save(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self._began:%Y%m%d-%H%M%S}.json"
        found = [{"row": row, **vars(result)} for row, result in self._results]
        document = {"machine": self._machine, "quick": self._quick, "results": found}
        path.write_text(json.dumps(document, indent=1, ensure_ascii=False))
        return path


def _machine() -> str:
    described = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(described, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    return (
        f"commit {commit or 'unknown'}, {platform.system()} {platform.machine()}, "
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )
