"""The `hookline` command. The commands import what they need only when they run."""

import gc
import sys
from pathlib import Path

import typer

from agent_lib.commands import approvals, ask, check, compare, export, serve, threads, trace, worker
from agent_lib.records.errors import HooklineError

app = typer.Typer(
    help="Chat with your LangChain agent, see every middleware hook, and approve its tool calls.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _read_env() -> None:
    # Before a command's options are read, as a variable can stand for one.
    from agent_lib.agents.settings import load_env

    load_env(Path(".env"))


app.command()(serve.serve)
app.command()(ask.ask)
app.command()(ask.stop)
app.command()(ask.resume)
app.command()(trace.trace)
app.command()(worker.worker)
for module in (check, compare, export):
    app.add_typer(module.app)
app.add_typer(approvals.app, name="approvals")
app.add_typer(threads.app, name="threads")
app.add_typer(threads.top_level)


def main() -> None:
    # At Python's default of 700, collecting takes a quarter of the time that imports do.
    gc.set_threshold(100_000)
    try:
        app(prog_name="hookline")
    except HooklineError as error:
        from agent_lib.commands.printing import complain

        complain(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
