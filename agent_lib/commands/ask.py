"""`hookline ask`, `stop` and `resume`."""

import sys
from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import (
    AgentOption,
    ContextOption,
    DbOption,
    JsonOption,
    StateOption,
    json_object,
)
from agent_lib.commands.printing import finish_with, flags_for

RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]


def ask(
    text: Annotated[str, typer.Argument(help="The message, or - to read it from stdin.")],
    thread: Annotated[
        str | None, typer.Option(metavar="ID", help="The thread to go on with, or to create.")
    ] = None,
    context: ContextOption = None,
    state: StateOption = None,
    reject_pending: Annotated[
        bool, typer.Option("--reject-pending", help="Reject what the thread waits for, and send.")
    ] = False,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a message to an agent and print its answer."""
    context_values, state_values = json_object(context, "--context"), json_object(state, "--state")
    with opened(db) as hookline:
        if text == "-":
            text = sys.stdin.read(hookline.settings.limits.message_characters + 1)
        hookline.runs.check_message(text, thread)
        if hookline.runs.workers() == 0:
            typer.echo("No worker is alive. The message waits for 'hookline worker'.", err=True)
        run = hookline.ask(
            hookline.load(agent) if agent else None,
            text,
            thread_id=thread,
            context=context_values,
            state=state_values,
            reject_pending=reject_pending,
        )
    finish_with(run, as_json, flags_for(agent, db))


def stop(
    run_id: RunId, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Stop a run, or close one that waits for a decision."""
    with opened(db) as hookline:
        run = hookline.runs.stop(run_id)
    finish_with(run, as_json)


def resume(
    run_id: RunId, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Continue a stopped or failed run. No tool that started runs again."""
    with opened(db) as hookline:
        if agent:
            hookline.load(agent)
        run = hookline.runs.wait(hookline.runs.resume(run_id).run_id)
    finish_with(run, as_json, flags_for(agent, db))
