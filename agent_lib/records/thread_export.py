"""A thread as a file to keep or pass on."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from agent_lib.records import formats
from agent_lib.records.attachments import name_of
from agent_lib.records.messages import Message
from agent_lib.records.runs import Run, Thread, Turn


def to_json(thread: Thread, turns: Sequence[Turn]) -> str:
    document = {"thread": asdict(thread), "turns": [asdict(turn) for turn in turns]}
    return _json(document) + "\n"


def to_markdown(thread: Thread, turns: Sequence[Turn]) -> str:
    """Only answers are Markdown. What users and tools wrote is fenced, so it reads as written."""
    parts = [f"# {_escaped(thread.title)}", _escaped(f"Agent {thread.agent}, thread {thread.id}")]
    for turn in turns:
        run = turn.run
        asked = [message for message in turn.messages[:1] if message.role == "user"]
        for message in asked:
            parts += [f"## User, {formats.moment(run.started_at)}", *_markdown(message)]
        parts.append("## Assistant")
        for message in turn.messages[len(asked) :]:
            parts += _markdown(message)
        if run.structured_response is not None:
            parts.append(_fenced(_json(run.structured_response), "json"))
        facts = [run.status, *answer_facts(run), run.error, *(b.text for b in run.badges)]
        parts.append(f"*{_escaped(' · '.join(filter(None, facts)))}*")
    return "\n\n".join(parts) + "\n"


def answer_facts(run: Run) -> list[str]:
    """What stands under an answer: model, tokens, cost and time."""
    if not run.model:
        return [formats.duration(run.seconds)]
    return [run.model, formats.usage_summary(run.usage), formats.duration(run.seconds)]


def _markdown(message: Message) -> Iterator[str]:
    if message.reasoning:
        yield from ("Reasoning:", _fenced(message.reasoning))
    if message.ran_with is not None:
        yield from ("Ran with these arguments:", _fenced(_json(message.ran_with), "json"))
    if message.role == "tool":
        outcome = "Error from" if message.failed else "Result of"
        yield f"{outcome} {_escaped(message.name or 'tool')}:"
    if message.text:
        yield _closed(message.text) if message.role == "assistant" else _fenced(message.text)
    for block in message.blocks:
        yield f"Attached: {_escaped(name_of(block))}"
    for call in message.tool_calls:
        yield from (f"Calls {_escaped(call.name)}:", _fenced(_json(call.args), "json"))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2, default=str)


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _closed(answer: str) -> str:
    """An answer that was cut off inside a code block would swallow the turns after it."""
    opened = ""
    for fence, rest in re.findall(r"(?m)^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)", answer):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{answer}\n{opened}" if opened else answer


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#&~$]", r"\\\g<0>", " ".join(text.split()))
