"""`hookline worker`."""

from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption
from agent_lib.commands.printing import say


def worker(
    concurrency: Annotated[int, typer.Option(min=1, help="Runs in progress at once.")] = 32,
    agent: AgentOption = None,
    db: DbOption = None,
) -> None:
    """Execute the runs that dashboards and commands queue in a Postgres database."""
    with opened(db) as hookline:
        if agent:
            hookline.load(agent)
        hookline.work(concurrency, lambda: say("The worker is ready (Ctrl-C stops it)."))
