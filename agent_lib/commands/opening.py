"""Opening the facade for one command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_lib.hookline import Hookline


@contextmanager
def opened(db: str | None) -> Iterator["Hookline"]:
    """What an agent prints goes to stderr, so that stdout holds the command's result alone."""
    from agent_lib.hookline import Hookline

    with redirect_stdout(sys.stderr), Hookline(db=db) as hookline:
        yield hookline
