"""What a wrap hook changed in the request that it passed on, and in the response that it gave."""

from collections.abc import Iterator
from typing import Any

from langchain.agents.middleware import ModelRequest, ToolCallRequest
from langchain_core.messages import BaseMessage
from langgraph.types import Command

from agent_lib.records.messages import text_of
from agent_lib.records.spans import Change
from agent_lib.records.usage import MODEL_LABEL
from agent_lib.storage.versions import Versions, same, shadow
from agent_lib.tracing.changes import difference, message_changes, messages_in, plain


def model_name(model: Any) -> str:
    model = getattr(model, "bound", model)
    label = (getattr(model, "metadata", None) or {}).get(MODEL_LABEL)
    names = (label, *(getattr(model, name, None) for name in ("model_name", "model", "model_id")))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


class ModelRequestView:
    __slots__ = ("format", "messages", "model", "parameters", "settings", "system", "tools")

    def __init__(self, request: ModelRequest[Any], versions: Versions, verify: bool) -> None:
        self.model = request.model
        self.parameters = vars(request.model).copy()
        self.messages = versions.take(request.messages, verify=verify)
        self.system = request.system_message and shadow(request.system_message.content)
        self.tools = list(request.tools)
        self.format = request.response_format
        self.settings = {"tool_choice": request.tool_choice, **shadow(request.model_settings)}

    def changes_to(self, new: "ModelRequestView") -> Iterator[Change]:
        if self.model is not new.model and (
            (names := (model_name(self.model), model_name(new.model)))[0] != names[1]
        ):
            yield Change("model", "in", f"switched the model to {names[1]}", *names)
        elif not same(self.parameters, new.parameters):
            before, after = difference(_scalars(self.parameters), _scalars(new.parameters))
            if before or after:
                yield Change("settings", "in", f"changed {', '.join(after)}", before, after)
        if self.system != new.system:
            verb = "changed" if self.system and new.system else "set" if new.system else "removed"
            texts = [text_of(self.system or ""), text_of(new.system or "")]
            if texts[0] == texts[1]:
                texts = [plain(self.system), plain(new.system)]
            yield Change("system_prompt", "in", f"{verb} the system prompt", texts[0], texts[1])
        yield from message_changes(self.messages.versions, new.messages.versions, "in")
        if not same(self.tools, new.tools):
            yield from _tool_changes(self.tools, new.tools)
        if not same(self.format, new.format):
            formats = _describe_format(self.format), _describe_format(new.format)
            yield Change("response_format", "in", "changed the response format", *formats)
        if not same(self.settings, new.settings):
            before, after = difference(self.settings, new.settings)
            yield Change("settings", "in", f"changed {', '.join(before | after)}", before, after)


def _scalars(parameters: dict[str, Any]) -> dict[str, Any]:
    """A model's parameters without its clients, headers and keys."""
    return {
        name: value
        for name, value in parameters.items()
        if value is None
        or isinstance(value, str | int | float)
        or name in ("model_kwargs", "extra_body", "kwargs", "stop", "reasoning", "thinking")
    }


def _tool_changes(old_tools: list[Any], new_tools: list[Any]) -> Iterator[Change]:
    old, new = (dict(map(_describe_tool, tools)) for tools in (old_tools, new_tools))
    parts = {
        "withdrew": [name for name in old if name not in new],
        "offered": [name for name in new if name not in old],
        "redefined": [name for name in new if name in old and old[name] != new[name]],
    }
    summary = "; ".join(f"{verb} {', '.join(names)}" for verb, names in parts.items() if names)
    if parts["redefined"]:
        yield Change("tools", "in", summary, *difference(old, new))
    elif list(old) != list(new):
        yield Change("tools", "in", summary or "reordered the tools", list(old), list(new))


def _describe_tool(tool: Any) -> tuple[str, Any]:
    if isinstance(tool, dict):
        return str(tool.get("function", tool).get("name") or tool.get("type")), plain(tool)
    name = getattr(tool, "name", None) or tool.__name__
    extras = plain(getattr(tool, "extras", None))
    return name, {"description": getattr(tool, "description", None), "extras": extras}


def _describe_format(response_format: Any) -> str | None:
    if response_format is None:
        return None
    schema = getattr(response_format, "schema", response_format)
    name = schema.get("title", schema) if isinstance(schema, dict) else schema
    return f"{type(response_format).__name__}({getattr(name, '__name__', name)})"


class ToolRequestView:
    __slots__ = ("args", "name", "tool")

    def __init__(self, request: ToolCallRequest, versions: Versions, verify: bool) -> None:
        self.tool = request.tool
        self.name = request.tool.name if request.tool else request.tool_call["name"]
        self.args = shadow(request.tool_call["args"])

    def changes_to(self, new: "ToolRequestView") -> Iterator[Change]:
        if self.name != new.name or (self.tool is None and new.tool is not None):
            yield Change("tool", "in", f"sent the call to tool {new.name}", self.name, new.name)
        if not same(self.args, new.args):
            summary = f"changed the arguments of {new.name}"
            yield Change("tool_args", "in", summary, plain(self.args), plain(new.args))


class ResponseView:
    """What a handler or a wrap hook gave back, be it for a model call or a tool call."""

    __slots__ = ("commands", "messages", "structured")

    def __init__(self, response: Any, versions: Versions) -> None:
        parts = [getattr(response, "command", None), getattr(response, "model_response", response)]
        response = parts[1]
        if isinstance(response, list):
            parts += response
        self.commands = [_without_results(part) for part in parts if isinstance(part, Command)]
        if isinstance(parts[0], Command):
            self.commands[0] = parts[0]
        found = [response] if isinstance(response, BaseMessage) else getattr(response, "result", [])
        self.messages = list(map(versions.of, found or messages_in(response)))
        self.structured = shadow(getattr(response, "structured_response", None))

    def changes_to(self, new: "ResponseView", tool: bool) -> Iterator[Change]:
        before, after = self.messages, new.messages
        if before != after and (changes := message_changes(before, after, "out")):
            if tool:
                verb = "changed" if before else "supplied"
                yield Change("tool_result", "out", f"{verb} the tool's result", before, after)
            else:
                yield from changes
        if not same(self.structured, new.structured):
            values = plain(self.structured), plain(new.structured)
            yield Change("structured_response", "out", "changed the structured response", *values)

    def commands_beyond(self, inner: "ResponseView") -> Iterator[Command[Any]]:
        """The state updates and jumps that were not already in the inner response."""
        passed = {name: item for each in inner.commands for name, item in _update(each).items()}
        for command in self.commands:
            own = {
                name: item
                for name, item in _update(command).items()
                if name not in passed or not same(item, passed[name])
            }
            inherited = any(same(command.goto, each.goto) for each in inner.commands)
            yield Command(update=own, goto=() if inherited else command.goto)


def _update(command: Command[Any]) -> dict[str, Any]:
    return command.update if isinstance(command.update, dict) else {}


def _without_results(command: Command[Any]) -> Command[Any]:
    update = {name: shadow(item) for name, item in _update(command).items() if name != "messages"}
    return Command(update=update, goto=command.goto)
