"""The user's own files behind an agent: which they are, their hash, and when they change."""

import ast
import hashlib
import os
import site
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import cache_from_source
from pathlib import Path
from warnings import catch_warnings

_LIBRARIES = tuple(
    Path(str(path)).resolve()
    for path in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[2],
    )
)
# The coarsest clock that file systems stamp with. Two saves within it can look the same.
_TICK_NS = 2_000_000_000


def is_local(path: Path) -> bool:
    """Whether a file is the user's, rather than Python's, Hookline's or an installed package's."""
    return "site-packages" not in path.parts and not any(map(path.is_relative_to, _LIBRARIES))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return None


@lru_cache(maxsize=1024)
def _parse(text: bytes) -> ast.Module:
    """Empty if the file does not parse. Importing it then reports why."""
    try:
        with catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


class Source:
    """A module's file as it was when first read."""

    def __init__(self, module: str, path: Path) -> None:
        self.module = module
        self.path = path
        self._checked = time.time_ns()
        self._stamp = _stamp(path)
        self.text = _read(path)

    @property
    def tree(self) -> ast.Module:
        return _parse(self.text or b"")

    def absolute(self, statement: ast.ImportFrom) -> str:
        """The module that a `from` import names."""
        package = self.module.split(".") + (["__init__"] if self.path.stem == "__init__" else [])
        parents = package[: -statement.level] if statement.level else []
        return ".".join([*parents, *filter(None, [statement.module])])

    @cached_property
    def imports(self) -> list[str]:
        """Every name that could be an imported module, those inside functions included."""
        names = [self.module.rpartition(".")[0]]
        pending: list[ast.AST] = [self.tree]
        for node in pending:
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += [f"{self.absolute(node)}.{alias.name}" for alias in node.names]
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending += getattr(node, block, ())
        return names

    def refreshed(self) -> "Source":
        """The file as it is now: a new object if it was saved, even with the same text."""
        saved = _stamp(self.path) != self._stamp or self.changed()
        return Source(self.module, self.path) if saved else self

    def drop_stale_bytecode(self) -> None:
        """Python matches bytecode by size and whole seconds, so it would miss a quick edit."""
        cache = Path(cache_from_source(str(self.path)))
        compiled = _stamp(cache)
        if compiled and self._stamp and compiled[0] - self._stamp[0] < _TICK_NS:
            with suppress(OSError):
                cache.unlink()

    def changed(self) -> bool:
        now, stamp = time.time_ns(), _stamp(self.path)
        if stamp == self._stamp and (stamp is None or self._checked - stamp[0] > _TICK_NS):
            return False
        if _read(self.path) != self.text:
            return True
        self._checked, self._stamp = now, stamp
        return False


@dataclass(frozen=True)
class Sources:
    modules: dict[str, Source]

    @classmethod
    def gather(cls, seeds: Iterable[Source], roots: Iterable[Path]) -> "Sources":
        """The seeds and every local module that they import, directly or not."""
        places = dict.fromkeys([*roots, *(Path(entry).resolve() for entry in sys.path)])
        folders = [place for place in places if is_local(place)]
        found = {source.module: source for source in seeds}
        pending, seen = list(found.values()), set(found)
        while pending:
            for imported in pending.pop().imports:
                parts = imported.split(".")
                for name in (".".join(parts[: n + 1]) for n in range(len(parts))):
                    if name and name not in seen:
                        seen.add(name)
                        if path := find_module(name, folders):
                            found[name] = Source(name, path)
                            pending.append(found[name])
        return cls(found)

    def __iter__(self) -> Iterator[Source]:
        return iter(self.modules.values())

    def changed(self) -> bool:
        return any(source.changed() for source in self)

    def digest(self, salt: str = "") -> str:
        """The same wherever the project's folder is, and whichever line endings it has."""
        contents = sorted((source.module, source.text or b"") for source in self)
        return hashlib.sha256(repr((salt, contents)).encode()).hexdigest()[:12]


def find_module(name: str, folders: Iterable[Path]) -> Path | None:
    """The local file of a module, found without importing its packages."""
    if name.partition(".")[0] in sys.stdlib_module_names and name in sys.modules:
        return None
    for folder in folders:
        base = str(folder.joinpath(*name.split(".")))
        for file in (f"{base}{os.sep}__init__.py", f"{base}.py"):
            if (path := Path(file)).is_file():
                return path if is_local(path) else None
    return None
