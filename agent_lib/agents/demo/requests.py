"""The requests that the script understands, and the tool calls that they become."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from zoneinfo import available_timezones

from agent_lib.agents.demo.filling import fill
from agent_lib.agents.demo.turn import Schema, json_object

Arguments = dict[str, Any]
Wish = tuple[str, Arguments]

_PATH = r"[`'\"]?(?P<path>[\w./~-]*\w\.\w+)[`'\"]?"
_PLACE = r"(?P<city>[^\W\d][\w' -]*?)(?=\s+(?:and|then|for|today|tomorrow|now)\b|\s*[,.?!;]|\s*$)"
_TERM = r"(?:[a-z]{3,5}\()?[(-]*\d[\d.]*(?:,\d{3})*\)*"
_SUM = (
    rf"(?<![a-z\d_.:/-])(?P<expression>{_TERM}(?:\s*(?:\*\*|[-+*/%^×÷])\s*{_TERM})+|sqrt\([\d.]+\))"
)
_DATE = re.compile(r"\d+(-\d+){2,}\.?")


def _sum(expression: str) -> Arguments | None:
    if _DATE.fullmatch(expression):
        return None
    return {"expression": expression.replace(",", "").rstrip(".")}


def _note(content: str) -> Arguments:
    return {"path": "note.txt", "content": content}


def _zone(city: str | None = None) -> Arguments:
    if not city:
        return {}
    name = city.replace(" ", "_").lower()
    zones = sorted(
        zone for zone in available_timezones() if f"/{zone}".lower().endswith(f"/{name}")
    )
    return {"timezone": zones[0] if zones else city}


# Tool, pattern, and what turns the pattern's groups into arguments. The first group of rules
# takes the rest of the message as its argument, so nothing else is looked for in it.
_Rule = tuple[str, str, Callable[..., Arguments | None]]
_SAVE = r"\b(?:write|save|create)\b"
_WHOLE: list[_Rule] = [
    ("write_file", rf"{_SAVE}\s+[\"“'](?P<content>.*)[\"”']\s+(?:to|in|as)\s+{_PATH}", dict),
    ("write_file", rf"{_SAVE}[^:]*?\s{_PATH}\s*(?::|saying|with)\s*(?P<content>.+)", dict),
    ("write_file", rf"{_SAVE}\s+(?P<content>.+?)\s+(?:to|in|as)\s+{_PATH}", dict),
    ("write_file", rf"{_SAVE}\s+a\s+(?:note|file)(?::| saying| that)?\s*(?P<content>.+)", _note),
    ("remember", r"^(?:please\s+)?remember(?:\s+that|:)?\s+(?P<fact>.+)", dict),
]
_PARTS: list[_Rule] = [
    ("calculator", _SUM, _sum),
    ("get_forecast", rf"\bforecast\s+(?:for|in)\s+{_PLACE}", dict),
    ("get_weather", rf"\bweather\s+(?:like\s+)?(?:for|in)\s+{_PLACE}", dict),
    ("get_weather", r"(?P<city>[\u4e00-\u9fff]{2,3}?)(?:今天|现在)?的?天气", dict),
    ("current_time", rf"\b(?:what|the|current) time\b(?: is it)?(?: in {_PLACE})?", _zone),
    ("read_file", rf"\b(?:read|open|show)\s+(?:the\s+file\s+)?{_PATH}", dict),
    ("delete_file", rf"\b(?:delete|remove)\s+(?:the\s+file\s+)?{_PATH}", dict),
    ("list_files", r"\b(?:list|which|what)\b.{0,12}\bfiles\b", dict),
    ("glob_search", r"\bfind\s+files\s+(?:like|matching)\s+(?P<pattern>\S+)", dict),
    ("grep_search", r"\bsearch\s+(?:the\s+|my\s+)?files\s+for\s+(?P<pattern>[\w-]+)", dict),
    ("recall", r"\bwhat\s+do\s+you\s+(?:remember|know\s+about\s+me)\b", dict),
    ("update_profile", r"\bmy (?P<field>name|city|language|job) is (?P<value>[^,.?!]+)", dict),
    ("get_profile", r"\bwho\s+am\s+i\b|\bmy\s+profile\b|\bwhat(?:'s|\s+is)\s+my\s+name\b", dict),
]

EXAMPLES = {
    "calculator": "What is 17 * 23?",
    "current_time": "What time is it in Tokyo?",
    "get_weather": "What is the weather in Oslo?",
    "write_file": 'Save "Buy milk" to todo.txt',
    "remember": "Remember that I like tea",
}


def wishes_in(text: str, tools: dict[str, Schema]) -> list[Wish]:
    """The calls that a message asks for, those to tools that are not bound included."""
    if spelled_out := list(_spelled_out(text, tools)):
        return spelled_out
    understood = list(_matches(text, _WHOLE))[:1] or list(_matches(text, _PARTS))
    wishes = [(name, _fitted(arguments, tools.get(name), text)) for name, arguments in understood]
    if any(name in tools for name, _ in wishes):
        return wishes
    return list(_named(text, tools)) or wishes


def _spelled_out(text: str, tools: dict[str, Schema]) -> Iterator[Wish]:
    """`send_email {"to": "a@example.com"}` calls any tool with exactly those arguments."""
    for match in re.finditer(r"(?<![\w-])([\w-]+)\s*(?:with\s*)?(?=\{)", text):
        if match[1] in tools and (arguments := json_object(text[match.end() :])) is not None:
            yield match[1], arguments


def _matches(text: str, rules: list[_Rule]) -> Iterator[Wish]:
    for name, pattern, to_arguments in rules:
        for match in re.finditer(pattern, text, re.I | re.S):
            if (arguments := to_arguments(**match.groupdict())) is not None:
                yield name, arguments


def _fitted(arguments: Arguments, parameters: Schema | None, text: str) -> Arguments:
    """Rename arguments for someone else's tool of the same name, such as `location` for `city`."""
    if parameters is None:
        return arguments
    known = parameters.get("properties", {})
    fitted = {name: value for name, value in arguments.items() if name in known}
    spare = [value for name, value in arguments.items() if name not in known]
    for name in parameters.get("required", ()):
        if name not in fitted:
            fitted[name] = spare.pop(0) if spare else fill(known.get(name, {}), text, name=name)
    return fitted


def _named(text: str, tools: dict[str, Schema]) -> Iterator[Wish]:
    """A message that names a tool calls it, with arguments guessed from the message."""
    for name, parameters in tools.items():
        words = r"[\s_-](?:(?:an?|the)\s)?".join(map(re.escape, re.split("[_-]", name)))
        lead = "" if re.search("[_-]", name) else r"(?:^|\b(?:call|use|run)\s+(?:the\s+)?)"
        if re.search(rf"{lead}\b{words}\b", text, re.I):
            yield name, fill(parameters, text)
