"""What a scripted model says next: the tool calls that were asked for, then what they returned."""

import html
import json
import re
from textwrap import shorten
from uuid import uuid4

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent_lib.agents.demo.filling import fill
from agent_lib.agents.demo.requests import EXAMPLES, Wish, wishes_in
from agent_lib.agents.demo.turn import Turn

CONNECT = (
    "To connect a real model, set `OPENAI_API_KEY` and `HOOKLINE_MODEL` (and `OPENAI_BASE_URL` "
    "for another OpenAI-compatible service), then restart."
)

_QUOTED_CHARACTERS = 600
_REDACTED = re.compile(r"\[REDACTED_\w+\]|\[MASKED_URL\]|<\w+_hash:\w+>|\*{4}|\*\.\*\.\*")
_EDITED = re.compile(r"Executed instead: \S+ with arguments (.*?)\.\n\nTool response:\n(.*)", re.S)


def reply_to(turn: Turn, model: str) -> AIMessage:
    if turn.is_summary_request:
        return AIMessage(_summary(turn.messages[0].text))
    if turn.text.startswith("You are emulating a tool call"):
        tool = re.findall(r"^Tool: (.*)", turn.text, re.M)
        return AIMessage(f"(scripted stand-in: {''.join(tool[:1])} did not run)")
    if turn.answer_tool == "ToolSelectionResponse":
        return _calling([(turn.answer_tool, {"tools": _selection(turn)})])

    wishes = wishes_in(turn.text, turn.tools)
    steps = _steps(turn, wishes)
    if turn.rounds < len(steps):
        return _calling(steps[turn.rounds])
    results = [result for result in turn.results if result.name != "write_todos"]
    findings = [_finding(result) for result in results]
    if not results:
        missing = dict.fromkeys(name for name, _ in wishes if name not in turn.tools)
        findings = [f"This agent has no `{name}` tool, so I cannot do that." for name in missing]
    if turn.asks_for_failure:
        findings.insert(0, _AFTER_FAILURE.format(model=model))
    findings = findings or [_small_talk(turn)]
    if turn.schema is None:
        return AIMessage("\n\n".join(findings))

    worked = sum(result.status == "success" for result in results) / max(len(results), 1)
    answer = fill(turn.schema, turn.text, [text.replace("`", "") for text in findings], worked)
    if turn.rounds == len(steps) and re.search(r"\b(invalid|wrong)\b.*\bfirst\b", turn.text, re.I):
        answer = {}
    if turn.answer_tool:
        return _calling([(turn.answer_tool, answer)])
    return AIMessage(json.dumps(answer, ensure_ascii=False))


_AFTER_FAILURE = (
    "This is {model}, a scripted model that does not fail when asked to. If another model was "
    "tried first, the timeline shows its rate-limit error and the fallback to me."
)


def _calling(wishes: list[Wish]) -> AIMessage:
    calls = [{"name": n, "args": args, "id": f"call_{uuid4().hex[:12]}"} for n, args in wishes]
    return AIMessage("", tool_calls=calls)


def _steps(turn: Turn, wishes: list[Wish]) -> list[list[Wish]]:
    """The batches of calls that answer the message, one for each reply."""
    work = [wish for wish in wishes if wish[0] in turn.tools]
    subagent = next((n for n in turn.tools if n == "task" or n.startswith("ask_")), None)
    if subagent and (
        asked := re.search(r"\b(?:plan|delegate)\b[^:]*:(.+)", turn.text, re.I | re.S)
    ):
        work = [(subagent, _delegation(turn, subagent, asked[1].strip()))]
    if "write_todos" not in turn.tools or not re.search(r"\bplan\b", turn.text, re.I):
        return [work] if work else []
    parts = re.split(r",? (?:and )?then |, and |, |; ", turn.text.split(":", 1)[-1])
    items = [item for part in parts if (item := part.strip(" .?"))]

    def todos(status: str) -> list[Wish]:
        return [("write_todos", {"todos": [{"content": i, "status": status} for i in items]})]

    if not work:
        return [todos("pending")]
    failed = any(result.status == "error" for result in turn.results)
    return [todos("in_progress"), work, todos("pending" if failed else "completed")]


def _delegation(turn: Turn, tool: str, task: str) -> dict[str, str]:
    if tool != "task":
        return dict(fill(turn.tools[tool], task))
    listed = re.findall(r"^- ([\w-]+): ", turn.system.partition("subagent types:")[2], re.M)
    return {"description": task, "subagent_type": listed[0] if listed else "general-purpose"}


def _finding(result: ToolMessage) -> str:
    text, name = result.text.strip(), result.name or "the tool"
    if text.startswith("User rejected the tool call"):
        reason = text.partition("with reason: ")[2]
        return f"You rejected `{name}`, so it did not run." + (f" Reason: {reason}" * bool(reason))
    if "hitl_interrupt_decision" in str((result.additional_kwargs, result.response_metadata)):
        return f"You answered in place of `{name}`, which did not run: {_cut(text)}"
    lead = ""
    if edited := _EDITED.search(text):
        lead, text = f"You changed the arguments to `{_cut(edited[1])}`. ", edited[2]
    verb = "failed" if result.status == "error" else "returned"
    gap = "\n\n" if "\n" in text else " "
    return f"{lead}`{name}` {verb}:{gap}{_cut(text) or 'nothing.'}"


def _small_talk(turn: Turn) -> str:
    if _REDACTED.search(turn.text):
        return (
            "Middleware removed personal data before your message reached me. "
            f"This is all that I received:\n\n> {_cut(turn.text)}"
        )
    if re.search(r"\b(system prompt|your instructions)\b", turn.text, re.I):
        return (
            f"My system prompt is:\n\n{_cut(turn.system)}" if turn.system else "I was given none."
        )
    if re.search(r"\b(so far|recap|what did i (say|tell))\b", turn.text, re.I):
        said = [f"- {_cut(m.text)}" for m in turn.earlier if isinstance(m, HumanMessage)]
        listed = "\n".join(said[-12:])
        return f"This is what I can still see:\n\n{listed}" if said else "I see nothing earlier."
    if echo := re.match(r"(?:say|repeat|echo)\b:?\s+(.+)", turn.text, re.I | re.S):
        return _cut(echo[1])
    if re.match(r"note\b", turn.text, re.I):
        return f"Noted. I was sent {len(turn.messages)} messages this time."
    if turn.results:
        return "I wrote the plan down, but my script cannot carry out its steps."
    tries = [f"“{prompt}”" for name, prompt in EXAMPLES.items() if name in turn.tools][:3]
    if not tries and turn.tools:
        name, parameters = next(iter(turn.tools.items()))
        tries = [f"`{name} {json.dumps(fill(parameters, 'text'), ensure_ascii=False)}`"]
    hint = f" Try {' or '.join(tries)}." if tries else ""
    return (
        "I am a scripted demo model: I follow a few fixed patterns and cannot answer open "
        f"questions.{hint}\n\n{CONNECT}"
    )


def _summary(prompt: str) -> str:
    said = re.findall(r'<message type="human">(.*?)</message>', prompt, re.S)
    points = [
        shorten(line.removeprefix("- ")[:_QUOTED_CHARACTERS], 120)
        for text in said
        for line in html.unescape(text).splitlines()
        if line and not line.startswith(("Here is a summary", _SUMMARY_HEAD))
    ]
    return "\n".join([_SUMMARY_HEAD, *(f"- {point}" for point in points[-12:])])


_SUMMARY_HEAD = "Scripted summary. The user said:"


def _selection(turn: Turn) -> list[str]:
    offered = re.findall(r'"const": "([^"]+)"', json.dumps(turn.schema))
    wishes = wishes_in(turn.text, {name: {} for name in offered})
    return [name for name, _ in wishes if name in offered]


def _cut(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
