"""`hookline threads`."""

from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import exact, print_approval, print_json, print_table, say
from agent_lib.records import formats

app = typer.Typer(help="List, read and delete conversations.")
top_level = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="From 'hookline threads list'.")]


@app.command("list")
def list_threads(
    search: Annotated[str, typer.Option(help="Words that the thread must hold.")] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="List at most this many.")] = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """List threads, most recently used first."""
    with opened(db) as hookline:
        found = hookline.threads.recent(search=search, limit=limit)
    if as_json:
        print_json(found)
    elif not found:
        say("No thread matches." if search else "No threads yet. Start one: hookline ask TEXT")
    else:
        rows = ([each.id, each.title, each.agent, formats.age(each.updated_at)] for each in found)
        print_table(["ID", "Title", "Agent", "Used"], rows)


@app.command()
def show(
    id: Id, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Print a thread's conversation."""
    with opened(db) as hookline:
        thread, turns = hookline.threads.get(id), hookline.threads.turns(id)
    if as_json:
        messages = [message for turn in turns for message in turn.messages]
        print_json({**vars(thread), "messages": messages, "runs": [turn.run for turn in turns]})
        return
    for turn in turns:
        for message in turn.messages:
            if message.text:
                speaker = message.name if message.role == "tool" and message.name else message.role
                say(f"{speaker}: {message.text}")
            for call in message.tool_calls:
                say(f"assistant calls {call.name} {exact(call.args)}")
        for approval in turn.run.approvals:
            print_approval(approval)
        facts = [f"run {turn.run.run_id}", turn.run.status, turn.run.model, turn.run.error]
        say(f"{' · '.join(filter(None, facts))}\n", dim=True)


@app.command()
def delete(
    id: Id, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Delete a thread with its messages, traces and checkpoints."""
    with opened(db) as hookline:
        hookline.threads.delete(id)
    if as_json:
        print_json({"deleted": id})
    else:
        say(f"Deleted thread {id}.")
