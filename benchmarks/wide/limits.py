"""Inputs far past each limit, which must be refused quickly, by name, under a memory cap."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import costs
from benchmarks.results import Result, WrongWork, duration, mebibytes

_CAP = 512 * 2**20
_CAPPED = (sys.executable, "-m", "benchmarks.subjects.capped", str(_CAP))
_QUICKLY = 2.0
_LOOP_SECONDS = 10.0


def measure(quick: bool) -> Iterator[Result]:
    with Path("huge.txt").open("wb") as sparse:
        sparse.truncate(4 * 2**30)
    Path("prompts.txt").write_text("What is the weather?\n" * 1_000_000)
    Path("prompts.csv").write_text("prompt,note\n" + "What is the weather?,x\n" * 1_000_000)
    compare = "compare --agent w --without Idle0 --file"
    attempts = (
        ("A message of 4 GiB on stdin", "ask -", "message_characters"),
        ("An attachment of 4 GiB", "attach huge.txt", "attachment_bytes"),
        ("A million prompts, as text", f"{compare} prompts.txt", "comparison_prompts"),
        ("A million prompts, as CSV", f"{compare} prompts.csv", "comparison_prompts"),
        ("A prompt file of 4 GiB", f"{compare} huge.txt", ""),
        ("A turn that never stops calling tools", "ask rounds=1000000 --agent w", "model_calls"),
    )
    for what, command, limit in attempts:
        most = _LOOP_SECONDS if limit == "model_calls" else _QUICKLY
        target = f"refused in {most:g} s, under {mebibytes(_CAP)}"
        try:
            cost, said = costs.run(*_CAPPED, *command.split(), stdin="huge.txt", status=1)
        except WrongWork as error:
            yield Result(what, target, str(error), False)
            continue
        explained = limit in said and "Traceback" not in said
        measured = f"{duration(cost.seconds)} ({duration(cost.cpu)} of CPU)"
        measured += f", peak {mebibytes(cost.peak)}"
        if not explained:
            measured += f", but it ended with: {said.strip().splitlines()[-1][:120]}"
        yield Result(what, target, measured, explained and cost.seconds <= most, {"said": said})
