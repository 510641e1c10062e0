"""Executes the user's files afresh, under the module names that Python would give them."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from agent_lib.agents.loading.invocations import MAIN_GUARD, refuse_invocations
from agent_lib.agents.loading.providers import without_input
from agent_lib.agents.loading.sources import Source, Sources, is_local
from agent_lib.agents.loading.targets import Target
from agent_lib.agents.loading.tripwire import tripwire
from agent_lib.records.errors import LoadError
from agent_lib.tracing.blueprint import Blueprint, collect_blueprints

# `sys.modules` belongs to the process, so these do too.
IMPORTING = threading.RLock()
_ours: set[str] = set()
_active: list["Imported"] = []


@dataclass(frozen=True, eq=False)
class Imported:
    """One execution of a file and of the local modules that it imports."""

    target: Target
    module: ModuleType
    modules: dict[str, ModuleType]
    sources: Sources
    blueprints: tuple[Blueprint, ...]

    def activate(self) -> None:
        """Make its module names mean this version, for checkpoints and for late imports."""
        intact = all(sys.modules.get(name) is module for name, module in self.modules.items())
        if intact and _active == [self]:
            return
        with IMPORTING:
            for source in self.sources:
                foreign = _file_of(sys.modules.get(source.module)) != source.path
                if foreign and source.module in _ours:
                    sys.modules.pop(source.module, None)
            sys.modules.update(self.modules)
            _search_first(self.target.roots)
            _active[:] = [self]


def sources_of(target: Target, earlier: Sources | None = None) -> Sources:
    """What importing the target would run. `earlier` adds modules that were found by running."""
    known = [source.refreshed() for source in earlier or () if source.path.exists()]
    return Sources.gather([*known, Source(target.module, target.path)], target.roots)


def import_target(target: Target, sources: Sources, *, again: bool) -> Imported:
    """Run the file. If that fails, the modules of the last good version stay in place."""
    refuse_invocations(sources, target.module, target.attribute)
    with IMPORTING:
        _active.clear()
        _search_first(target.roots)
        displaced = _displace(target, sources, again)
        before = set(sys.modules)
        try:
            with loading(target) as blueprints:
                module = _execute(target)
        except BaseException:
            for name in _local_modules(before):
                del sys.modules[name]
            sys.modules.update(displaced)
            raise
        modules = _local_modules(before) | {target.module: module}
        # Those not imported yet are imported inside functions, once the agent runs.
        _ours.update(modules, sources.modules.keys() - before)
        packages = {name.partition(".")[0] for name in (*modules, *sources.modules)}
        sys.modules.update(
            {name: m for name, m in displaced.items() if name.partition(".")[0] not in packages}
        )
    # Running the file can reveal more: it may extend `sys.path`, or import by a computed name.
    files = {name: file for name, found in modules.items() if (file := _file_of(found))}
    seeds = (sources.modules.get(name) or Source(name, file) for name, file in files.items())
    found = Sources.gather(seeds, target.roots)
    return Imported(target, module, modules, found, tuple(blueprints))


@contextmanager
def loading(target: Target) -> Iterator[list[Blueprint]]:
    """Run the user's code: gather its agents, let none be invoked, and explain its errors."""
    # What the file prints must not end up in a command's JSON.
    with (
        collect_blueprints() as blueprints,
        tripwire(target.path, blueprints),
        redirect_stdout(sys.stderr),
    ):
        try:
            yield blueprints
        except LoadError:
            raise
        except (Exception, SystemExit) as error:
            raise LoadError(_explain(target, error)) from error


def _execute(target: Target) -> ModuleType:
    package, _, leaf = target.module.rpartition(".")
    parent = _import_package(package, target) if package else None
    if module := sys.modules.get(target.module):
        return module
    loader = SourceFileLoader(target.module, str(target.path))
    spec = spec_from_file_location(target.module, target.path, loader=loader)
    assert spec is not None
    module = sys.modules[target.module] = module_from_spec(spec)
    loader.exec_module(module)
    if parent and not hasattr(parent, leaf):
        setattr(parent, leaf, module)
    return module


def _import_package(name: str, target: Target) -> ModuleType:
    """Import the file's parent. The outermost is found by folder, as its name may be taken."""
    top = name.partition(".")[0]
    if top not in sys.modules:
        folder = target.path.parents[target.module.count(".") - (target.path.stem != "__init__")]
        if (init := folder / "__init__.py").is_file():
            _execute(replace(target, module=top, path=init))
        else:
            spec = ModuleSpec(top, None, is_package=True)
            spec.submodule_search_locations = [str(folder)]
            sys.modules[top] = module_from_spec(spec)
    return import_module(name)


def _displace(target: Target, sources: Sources, again: bool) -> dict[str, ModuleType]:
    """Take out of `sys.modules` whatever would be reused in place of the files on disk.

    On a first load, a module that the user's own program imported stays shared with it.
    """
    stale = _ours | {target.module}
    top = target.module.partition(".")[0]
    if top == "app" and _file_of(sys.modules.get(top)) != target.roots[0] / top / "__init__.py":
        stale.add(top)
    for source in sources:
        if is_local(source.path):
            source.drop_stale_bytecode()
        near = any(map(source.path.is_relative_to, target.roots))
        if near and (module := sys.modules.get(source.module)):
            file = _file_of(module)
            foreign = file != source.path and (source.module == "app" or _is_users(module))
            if foreign or (again and file == source.path):
                stale.add(source.module)
    inside = tuple(f"{name}." for name in stale)
    names = [name for name in list(sys.modules) if name in stale or name.startswith(inside)]
    invalidate_caches()
    return {name: sys.modules.pop(name) for name in names}


def _search_first(roots: tuple[Path, ...]) -> None:
    first = [str(root) for root in roots if is_local(root)]
    sys.path[:] = [*first, *(entry for entry in sys.path if entry not in first)]


def _local_modules(before: set[str]) -> dict[str, ModuleType]:
    modules = sys.modules.copy()
    return {name: modules[name] for name in modules.keys() - before if _is_users(modules[name])}


def _is_users(module: ModuleType) -> bool:
    if file := _file_of(module):
        return file.suffix.lower() == ".py" and is_local(file)
    # A namespace package has folders but no file.
    search = getattr(module, "__dict__", {}).get("__path__", ())
    folders = search if isinstance(search, list) else getattr(search, "_path", ())
    return bool(folders) and all(is_local(Path(folder)) for folder in folders)


def _file_of(module: ModuleType | None) -> Path | None:
    # Lazy modules import on attribute access, so their namespace is read directly.
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and Path(file).is_absolute() else None


def _explain(target: Target, error: BaseException) -> str:
    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        cause = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        cause = f"it exits ({error.code!r}). Move script code under `{MAIN_GUARD}`"
    elif isinstance(error, ModuleNotFoundError):
        cause += f". Install it for {sys.executable}, or run Hookline from your own environment"
    elif isinstance(error, ValidationError):
        cause = f"invalid {error.title}: {without_input(error)}"
    own = [(file, line) for file, line in places if file[0] != "<" and is_local(Path(file))]
    where = "{}, line {}".format(*own[-1]) if own else str(target.path)
    return f"{target.label} could not be loaded. {where}: {cause}"
