"""Where the benchmarks keep their files, and the folder and environment that each row runs in."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from tests.support.environment import clean_environment

ROOT = Path(__file__).parents[1]
# Not the system's temporary folder, which may be in memory, where a commit costs nothing.
HOME = ROOT / ".bench"
CACHE = HOME / "cache"
RESULTS = HOME / "results"
AGENTS = ("w", "chat", "gated", "stacked", "private", "deep")
"""The functions of benchmarks/agents.py that every process can load by name."""

_PEER_SETTINGS = ("LANGFUSE_", "PHOENIX_", "CHAINLIT_", "LITERAL_", "DATABASE_URL")


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty working directory, with none of the developer's keys, proxies or settings."""
    HOME.mkdir(exist_ok=True)
    kept = {k: v for k, v in clean_environment().items() if not k.startswith(_PEER_SETTINGS)}
    environment = kept | {"PYTHONPATH": str(ROOT)}
    # Some peers look for a .env file in every folder above them.
    environment["PYTHON_DOTENV_DISABLED"] = "1"
    with (
        tempfile.TemporaryDirectory(dir=HOME, prefix="scratch-") as folder,
        chdir(folder),
        mock.patch.dict(os.environ, environment, clear=True),
    ):
        tables = (f'[agents.{name}]\ntarget = "benchmarks.agents:{name}"\n' for name in AGENTS)
        Path("hookline.toml").write_text("\n".join(tables))
        yield Path(folder)
