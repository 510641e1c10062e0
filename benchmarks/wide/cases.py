"""Inputs that Hookline was not tuned to. Each case builds a thread, at any size."""

import io
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from agent_lib import Hookline
from agent_lib.records.runs import Run
from benchmarks import agents

Turn = Callable[[], Run]


@dataclass(frozen=True)
class Case:
    title: str
    size: int
    """It is measured at this size and at ten times this size."""
    prepare: Callable[[Hookline, str, int], Turn]
    """Given a thread's id and a size, makes what comes earlier, and gives the turn to time."""
    postgres: bool = False


def _chinese(hookline: Hookline, thread_id: str, characters: int) -> Turn:
    chance = random.Random(characters)
    alphabet = [*map(chr, range(0x4E00, 0x4E00 + 3000)), *"，。" * 100]
    first, second = ("".join(chance.choices(alphabet, k=characters)) for _ in range(2))
    hookline.ask("w", first, thread_id=thread_id)
    return partial(hookline.ask, "w", second, thread_id=thread_id)


def _image(hookline: Hookline, thread_id: str, size: int) -> Turn:
    def turn(number: int) -> Turn:
        side, png = int((size / 3) ** 0.5), io.BytesIO()
        noise = random.Random(number).randbytes(3 * side * side)
        Image.frombytes("RGB", (side, side), noise).save(png, "PNG", compress_level=0)
        blocks = [hookline.threads.attach("photo.png", png.getvalue())]
        return partial(hookline.ask, "w", "What is this?", thread_id=thread_id, blocks=blocks)

    turn(0)()
    return turn(1)


def _second_turn(agent: Any, direction: str, hookline: Hookline, thread_id: str, size: int) -> Turn:
    asked = direction.format(size)
    hookline.ask(agent, f"{asked} first", thread_id=thread_id)
    return partial(hookline.ask, agent, f"{asked} second", thread_id=thread_id)


def _middleware(hookline: Hookline, thread_id: str, count: int) -> Turn:
    name = f"layers{count}"
    source = f"from benchmarks.agents import *\ngraph = build({name!r}, idle({count}))"
    Path(f"{name}.py").write_text(source)
    with Path("hookline.toml").open("a") as settings:  # For the dashboard, which starts later.
        settings.write(f'\n[agents.{name}]\ntarget = "{name}.py:graph"\n')
    Path(f"{name}.json").write_text(json.dumps({"graphs": {name: f"./{name}.py:graph"}}))
    agent = hookline.load(f"{name}.json")
    return _second_turn(agent, "Question", hookline, thread_id, count)


def _branches(hookline: Hookline, thread_id: str, count: int) -> Turn:
    chance = random.Random(0)
    runs = [hookline.ask("w", agents.question(turn), thread_id=thread_id) for turn in range(3)]

    def branch() -> Run:
        beside, text = chance.choice(runs[:3]).run_id, agents.question(len(runs))
        runs.append(hookline.ask("w", text, thread_id=thread_id, instead_of=beside))
        return runs[-1]

    for _ in range(count - 1):
        branch()
    return branch


def _long_thread(agent: str, hookline: Hookline, thread_id: str, turns: int) -> Turn:
    def turn(number: int) -> Run:
        text = f"Write to person{number}@example.org. {agents.question(number)}"
        return hookline.ask(agent, text, thread_id=thread_id)

    for number in range(turns - 1):
        turn(number)
    return partial(turn, turns)


CASES = {
    "chinese": Case("Characters of Chinese a message", 100_000, _chinese),
    "tool_results": Case("Bytes a tool result", 1_000_000, partial(_second_turn, "w", "size={}")),
    "images": Case("Bytes an image", 1_000_000, _image),
    "middleware": Case("Middleware", 3, _middleware),
    "parallel_tools": Case("Parallel tool calls", 20, partial(_second_turn, "w", "calls={}")),
    "deep_agent": Case(
        "Subagent calls of a deep agent", 3, partial(_second_turn, "deep", "calls={}")
    ),
    "branches": Case("Branches", 20, _branches),
    "pii": Case("Turns with PII middleware", 20, partial(_long_thread, "private")),
    "postgres": Case("Turns on Postgres", 20, partial(_long_thread, "w"), postgres=True),
}
