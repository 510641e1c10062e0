"""A description of how to build something, which can be carried out or written as Python.

An agent and its exported script come from one recipe, so they cannot drift apart.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_WIDTH = 100
_INDENT = "    "


class Call:
    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


@dataclass(frozen=True)
class Source:
    """A value whose Python is given outright. With a `name`, the script assigns it once."""

    make: Callable[[], Any]
    code: str
    imports: tuple[tuple[str, str], ...] = ()
    """Pairs of a module and a name in it. An empty name imports the module itself."""
    name: str | None = None


def build(recipe: Any) -> Any:
    match recipe:
        case Call():
            return recipe.function(*build(recipe.args), **build(recipe.kwargs))
        case Source():
            return recipe.make()
        case dict():
            return {key: build(value) for key, value in recipe.items()}
        case list() | tuple():
            return type(recipe)(map(build, recipe))
    return recipe


class Script:
    """Writes recipes as Python, and gathers the imports and names that they need."""

    def __init__(self) -> None:
        self.imports: set[tuple[str, str]] = set()
        self.names: dict[str, str] = {}
        """The variable that holds each named source, by the source's code."""

    def write(self, recipe: Any, depth: int = 0, lead: int = 0) -> str:
        """`lead` is the length of what stands before the expression on its line."""
        parts: list[tuple[str, Any]]
        match recipe:
            case Call():
                ends = f"{self._imported(recipe.function)}(", ")"
                parts = [("", value) for value in recipe.args]
                parts += [(f"{key}=", value) for key, value in recipe.kwargs.items()]
            case Source():
                return self._source(recipe)
            case dict():
                ends, parts = ("{", "}"), [(f"{_literal(k)}: ", v) for k, v in recipe.items()]
            case list():
                ends, parts = ("[", "]"), [("", value) for value in recipe]
            case tuple():
                return f"({', '.join(map(self.write, recipe))}{',' * (len(recipe) == 1)})"
            case _:
                return self._imported(recipe) if callable(recipe) else _literal(recipe)
        items = [key + self.write(value, depth + 1, len(key)) for key, value in parts]
        line = ", ".join(items).join(ends)
        if "\n" not in line and len(_INDENT) * depth + lead + len(line) < _WIDTH:
            return line
        body = "".join(f"{_INDENT * (depth + 1)}{item},\n" for item in items)
        return f"\n{body}{_INDENT * depth}".join(ends)

    def _source(self, source: Source) -> str:
        self.imports.update(source.imports)
        if source.name is None:
            return source.code
        if source.code not in self.names:
            taken = source.name in self.names.values()
            self.names[source.code] = f"{source.name}_{len(self.names)}" if taken else source.name
        return self.names[source.code]

    def _imported(self, value: Any) -> str:
        """Import a class or function from the shortest path that offers it."""
        name: str = value.__name__
        steps = value.__module__.split(".")
        paths = (".".join(steps[: n + 1]) for n in range(len(steps)))
        module = next(path for path in paths if vars(sys.modules[path]).get(name) is value)
        if module != "builtins":
            self.imports.add((module, name))
        return name


def _literal(value: Any) -> str:
    code = repr(value)
    return f'"{code[1:-1]}"' if isinstance(value, str) and not set(value) & {'"', "'"} else code
