"""Where the code that a TARGET names is to be found."""

import ast
import json
import os
import sys
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from agent_lib.agents.loading.sources import Source, is_local
from agent_lib.agents.settings import load_env
from agent_lib.records.errors import LoadError

_RESERVED = {"agent_lib", "__main__", *sys.stdlib_module_names}


@dataclass(frozen=True)
class Target:
    path: Path
    module: str
    roots: tuple[Path, ...]
    """The folders that its imports are found in."""
    attribute: str | None
    label: str
    """How the user knows the file or module."""
    description: str = ""


def parse_target(text: str, folder: Path, roots: tuple[Path, ...] = ()) -> Target:
    """Read `file.py[:attr]` or `package.module[:attr]`, relative to `folder`."""
    location, attribute = split_target(text)
    if location.lower().endswith(".py") or "/" in location or os.sep in location:
        return _file_target(_existing(folder, location), attribute, roots)
    return _module_target(location, attribute, (*roots, folder, folder / "src"))


def split_target(text: str) -> tuple[str, str | None]:
    location, colon, attribute = text.strip().rpartition(":")
    # The colon may be that of a Windows drive.
    if not colon or "/" in attribute or "\\" in attribute:
        return text.strip(), None
    return location, attribute or None


def _existing(folder: Path, location: str) -> Path:
    try:
        path = (folder / Path(location).expanduser()).resolve()
        if path.is_file():
            return path
    except (OSError, ValueError, RuntimeError) as error:
        raise LoadError(f"The path {location[:200]!r} cannot be opened.") from error
    if path.is_dir():
        raise LoadError(f"{path} is a folder. Name a Python file or a langgraph.json in it.")
    raise LoadError(f"The file {path} does not exist.")


def _file_target(path: Path, attribute: str | None, roots: tuple[Path, ...]) -> Target:
    if path.suffix.lower() != ".py":
        raise LoadError(f"{path.name} is neither a Python file nor a langgraph.json.")
    tree = Source(path.stem, path).tree
    depth = max((n.level for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)), default=0)
    root = path.parent
    # Relative imports need parent packages, even where the folders have no `__init__.py`.
    while root != root.parent and (depth > 0 or (root / "__init__.py").is_file()):
        root, depth = root.parent, depth - 1
    if root == path.parent:
        # Graphs of one project often share a file name: research/graph.py, support/graph.py.
        root = next((known for known in roots if path.is_relative_to(known)), root)
    parts = [part.replace(".", "_") for part in path.relative_to(root).with_suffix("").parts]
    if parts[-1] == "__init__":
        parts.pop()
    # Streamlit imports Hookline's own entry point as `app`.
    if parts == ["app"] or parts[0] in _RESERVED or _is_installed(parts[0], path):
        parts[0] = f"user_{parts[0]}"
    folders = dict.fromkeys([root, *roots, path.parent])
    return Target(path, ".".join(parts), tuple(folders), attribute, path.name)


def _is_installed(name: str, path: Path) -> bool:
    libraries = [entry for entry in sys.path if not is_local(Path(entry).resolve())]
    spec = PathFinder.find_spec(name, libraries)
    return bool(spec and spec.origin and is_local(path))


def _module_target(module: str, attribute: str | None, roots: tuple[Path, ...]) -> Target:
    parts = module.split(".")
    if all(part.isidentifier() for part in parts):
        for root in (*roots, *_homes_of(parts[0])):
            base = root.joinpath(*parts)
            for path in (base / "__init__.py", base.with_suffix(".py")):
                if os.path.isfile(path):  # noqa: PTH113 (`Path` raises for a name that is too long)
                    if len(parts) == 1 and is_local(path):
                        return replace(_file_target(path, attribute, (root,)), label=module)
                    return Target(path, module, (root,), attribute, module)
    raise LoadError(
        f"There is no module {module[:200]!r} in {roots[-2]} or among the installed packages."
    )


def _homes_of(package: str) -> list[Path]:
    """The folders that an importable top-level name is in. Nothing is imported."""
    try:
        spec = find_spec(package)
    except ValueError:
        return []
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place).resolve().parent for place in places if place]


class _Entry(BaseModel):
    path: str
    description: str = ""


class _Manifest(BaseModel):
    graphs: dict[str, str | _Entry]
    dependencies: list[str] = []
    env: str | dict[str, Any] | None = None


def read_manifest(location: str, folder: Path) -> dict[str, Target]:
    """The graphs of a `langgraph.json`. Its `env` is added to the environment."""
    path = _existing(folder, location)
    try:
        manifest = _Manifest.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"][:2])) or "graphs"
        raise LoadError(
            f"{path}: {field} is missing or malformed. The file should look like "
            '{"graphs": {"agent": "./agent.py:graph"}, "env": ".env"}.'
        ) from None
    except (OSError, ValueError) as error:
        raise LoadError(f"{path} cannot be read as JSON: {error}.") from None
    if not manifest.graphs:
        raise LoadError(f"{path} lists no graphs.")
    if isinstance(manifest.env, str):
        load_env(path.parent / manifest.env)
    elif manifest.env:
        for name, value in manifest.env.items():
            os.environ.setdefault(name, str(value))
    projects = [(path.parent / name).resolve() for name in (*manifest.dependencies, ".")]
    # A project with a src layout is imported from there once it is installed.
    places = (place for project in projects for place in (project / "src", project))
    roots = tuple(dict.fromkeys(place for place in places if place.is_dir()))
    targets = {}
    for name, entry in manifest.graphs.items():
        entry = _Entry(path=entry) if isinstance(entry, str) else entry
        target = parse_target(entry.path, path.parent, roots)
        targets[name] = replace(target, description=entry.description)
    return targets
