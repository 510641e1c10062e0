"""`hookline threads`."""

import json
import re
from datetime import timedelta
from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import exact, print_approval, print_json, print_table, say
from agent_lib.records import formats

app = typer.Typer(help="List, read, rename, export and delete conversations.")
top_level = typer.Typer()

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}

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
def rename(
    id: Id, title: str, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Give a thread another title."""
    with opened(db) as hookline:
        hookline.threads.rename(id, title)
        thread = hookline.threads.get(id)
    if as_json:
        print_json(thread)
    else:
        say(f"Thread {id} is now called: {thread.title}")


@app.command()
def export(
    id: Id, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Print the branch in view as Markdown, or every branch as JSON."""
    with opened(db) as hookline:
        text = hookline.threads.export(id, "json" if as_json else "markdown")
    if as_json:
        print_json(json.loads(text))
    else:
        say(text.rstrip())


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


def _age(text: str) -> timedelta:
    # There is no "m": taken for minutes where months were meant, it would delete nearly everything.
    if match := re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]+)", text.strip().lower()):
        for short, unit in _UNITS.items():
            if match[2] in (short, unit, unit[:-1]):
                return timedelta(**{unit: float(match[1])})
    raise typer.BadParameter(f"give a number and a unit ({', '.join(_UNITS)}), such as 30d")


@top_level.command()
def prune(
    older_than: Annotated[
        timedelta,
        typer.Option(parser=_age, metavar="AGE", help="Time since last use: 90min, 12h, 30d, 2w."),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete old threads and free their disk space. Those with pending approvals are spared."""
    with opened(db) as hookline:
        thread_ids = hookline.threads.prune(older_than, dry_run=dry_run)
    if as_json:
        print_json({"would_delete" if dry_run else "deleted": thread_ids})
    else:
        done = "Would delete" if dry_run else "Deleted"
        say(f"{done} {formats.count(len(thread_ids), 'thread')}.")
