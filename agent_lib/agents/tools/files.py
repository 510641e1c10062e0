"""Text files in one folder, and nowhere else."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, ToolException

from agent_lib.agents.tools.definition import as_tool
from agent_lib.records.people import PERSON_KEY

MAX_BYTES = 1_000_000
LISTED = 500


class Workspace:
    """Hidden files are out of reach too, as `.env` and `.git` may be among them."""

    def __init__(self, folder: str | Path) -> None:
        self._shared = Path(folder).expanduser().resolve()

    @property
    def _root(self) -> Path:
        """A signed-in person's folder is beside the shared one, where no search of that reaches."""
        if not (person := str(ensure_config()["configurable"].get(PERSON_KEY, ""))):
            return self._shared
        readable = re.sub(r"\W+", "-", person, flags=re.ASCII)[:40]
        folder = f"{readable}-{hashlib.sha256(person.encode()).hexdigest()[:16]}"
        return self._shared.with_name(f"{self._shared.name}-people") / folder

    def tool(self, name: str) -> BaseTool:
        return as_tool(getattr(self, name))

    def list_files(self) -> str:
        """List the files in the workspace."""
        names = sorted(islice(self._names(self._root), LISTED + 1))
        more = [f"(only {LISTED} files are listed)"] * (len(names) > LISTED)
        return "\n".join(names[:LISTED] + more) or "The workspace is empty."

    def read_file(self, path: str) -> str:
        """Read a text file in the workspace."""
        with self._inside(path) as file:
            if file.stat().st_size > MAX_BYTES:
                raise ToolException(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
            if not file.is_file():
                raise ToolException(f"{path} is not a file.")
            return file.read_text(encoding="utf-8-sig")

    def write_file(self, path: str, content: str) -> str:
        """Write a text file in the workspace, replacing it if it exists."""
        with self._inside(path) as file:
            data = content.encode()
            if len(data) > MAX_BYTES:
                raise ToolException(f"The text is larger than the limit of {MAX_BYTES:,} bytes.")
            replaced = ", replacing what it held" if file.exists() else ""
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        size = "1 byte" if len(data) == 1 else f"{len(data):,} bytes"
        return f"Wrote {size} to {path} in the workspace{replaced}."

    def delete_file(self, path: str) -> str:
        """Delete a file in the workspace."""
        with self._inside(path):
            # Not the resolved path: deleting a link must spare the file that it points to.
            (self._root / path).unlink()
        return f"Deleted {path}."

    def _names(self, folder: Path) -> Iterator[str]:
        for entry in folder.glob("[!.]*"):
            if entry.is_file():
                yield entry.relative_to(self._root).as_posix()
            elif not entry.is_symlink():
                yield from self._names(entry)

    @contextmanager
    def _inside(self, path: str) -> Iterator[Path]:
        try:
            given = self._root / path
            file = given.resolve()
            for place in (file, given.parent.resolve() / given.name):
                if self._root not in place.parents:
                    raise ToolException(
                        f"{path!r} is not in the workspace. Use a path such as notes/today.txt."
                    )
                if any(part.startswith(".") for part in place.relative_to(self._root).parts):
                    raise ToolException(f"{path!r} is hidden, and hidden files are out of reach.")
            yield file
        except UnicodeError:
            raise ToolException(f"{path!r}: the text is not UTF-8.") from None
        except OSError as error:
            raise ToolException(f"{path!r}: {error.strerror}.") from None
        except (ValueError, RuntimeError):
            raise ToolException(f"{path!r} is not a usable path.") from None
