"""`hookline approvals`."""

from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption, json_object
from agent_lib.commands.printing import exact, finish_with, flags_for, print_json, print_table, say
from agent_lib.records import formats
from agent_lib.records.approvals import Decision

app = typer.Typer(help="List and decide the tool calls that wait for a person.")

Id = Annotated[str, typer.Argument(metavar="ID", help="From 'hookline approvals list'.")]


@app.command("list")
def list_pending(
    agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """List the pending approvals of all threads, oldest first."""
    with opened(db) as hookline:
        pending = hookline.approvals.pending()
    if as_json:
        print_json(pending)
    elif not pending:
        say("Nothing waits for a decision.")
    else:
        print_table(
            ["ID", "Tool", "Arguments", "Allows", "Thread", "Asked"],
            (
                [
                    each.id,
                    each.tool or f"({each.kind})",
                    exact(each.args),
                    ", ".join(each.allowed_decisions),
                    each.thread_id,
                    formats.age(each.created_at),
                ]
                for each in pending
            ),
        )


@app.command()
def approve(
    id: Id, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Run the call as proposed."""
    _decide(id, Decision("approve"), agent, db, as_json)


@app.command()
def edit(
    id: Id,
    args: Annotated[str, typer.Option(metavar="JSON", help="All of the tool's arguments.")],
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the call with other arguments."""
    _decide(id, Decision("edit", args=json_object(args, "--args")), agent, db, as_json)


@app.command()
def reject(
    id: Id,
    message: Annotated[str | None, typer.Option(help="The reason, for the model.")] = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Do not run the call."""
    _decide(id, Decision("reject", message=message or None), agent, db, as_json)


@app.command()
def respond(
    id: Id,
    message: Annotated[str, typer.Option(help="What the agent gets as the answer.")],
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Answer in the tool's place, or reply to the agent's question."""
    _decide(id, Decision("respond", message=message), agent, db, as_json)


def _decide(id: str, decision: Decision, agent: str | None, db: str | None, as_json: bool) -> None:
    with opened(db) as hookline:
        if agent and hookline.approvals.get(id).verdict is None:
            hookline.load(agent)
        run = hookline.runs.wait(hookline.approvals.decide(id, decision).run_id)
    finish_with(run, as_json, flags_for(agent, db))
