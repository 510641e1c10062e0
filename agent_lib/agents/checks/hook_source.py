"""What a hook's own source plainly does. What it leaves to other functions shows in a trace."""

import ast
import inspect
from collections.abc import Iterator
from typing import Any

from agent_lib.tracing.blueprint import Middleware, overrides

Function = ast.FunctionDef | ast.AsyncFunctionDef


def sources_of(middleware: Middleware, hook: str) -> Iterator[Function]:
    """The sync and the async form, as far as they exist and their source can be read."""
    for name in (hook, f"a{hook}"):
        if overrides(middleware, name):
            try:
                source = inspect.getsource(_written(getattr(type(middleware), name)))
                # A method is indented, and its strings may not be.
                tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
            except (OSError, SyntaxError, TypeError):
                continue
            yield from [node for node in ast.walk(tree) if isinstance(node, Function)][:1]


def _written(method: Any) -> Any:
    """LangChain's decorators keep the user's function in a closure."""
    if getattr(method, "__module__", None) == "langchain.agents.middleware.types":
        return inspect.getclosurevars(method).nonlocals.get("func", method)
    return method


def jump_targets(function: Function) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and key.value == "jump_to":
                    if isinstance(value, ast.Constant) and isinstance(value.value, str):
                        yield value.value
                    elif ast.unparse(value) == "END":
                        yield "__end__"


def sets(function: Function, field: str) -> bool:
    """Whether it replaces this field of the request."""
    return any(
        _is_request_field(function, node, field, ast.Store)
        or (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr == "override"
            and any(keyword.arg == field for keyword in node.keywords)
        )
        for node in ast.walk(function)
    )


def sets_model_blindly(function: Function) -> bool:
    """Whether it replaces the model with no look at which it was given, nor at a failure."""
    return sets(function, "model") and not any(
        _is_request_field(function, node, "model", ast.Load)
        or (isinstance(node, ast.Try) and bool(node.handlers))
        for node in ast.walk(function)
    )


def swallows_interrupts(function: Function) -> bool:
    """Whether every exception from the handler, an interrupt included, ends in this hook."""
    for node in ast.walk(function):
        if isinstance(node, ast.Try) and _calls_handler(function, node.body):
            for clause in node.handlers:
                caught = ast.unparse(clause.type) if clause.type else "Exception"
                if "Graph" in caught or caught in ("Exception", "BaseException"):
                    raises = any(isinstance(inner, ast.Raise) for inner in ast.walk(clause))
                    return "Graph" not in caught and not raises
    return False


def _calls_handler(function: Function, body: list[ast.stmt]) -> bool:
    handler = _parameters(function)[1:2]
    calls = (node for line in body for node in ast.walk(line) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func) in handler for call in calls)


def _is_request_field(function: Function, node: ast.AST, field: str, use: type) -> bool:
    return (
        isinstance(node, ast.Attribute)
        and node.attr == field
        and isinstance(node.ctx, use)
        and ast.unparse(node.value) in _parameters(function)[:1]
    )


def _parameters(function: Function) -> list[str]:
    return [each.arg for each in function.args.args if each.arg != "self"]
