"""`hookline approvals`."""

import json
from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption, json_object
from agent_lib.commands.printing import exact, finish_with, flags_for, print_json, print_table, say
from agent_lib.records import formats
from agent_lib.records.approval_history import DECISIONS, OUTCOMES, ApprovalFilter, subject
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.wording import excerpt

_TABLE_ROWS = 50

app = typer.Typer(help="List and decide the tool calls that wait for a person.")

Id = Annotated[str, typer.Argument(metavar="ID", help="From 'hookline approvals list'.")]


@app.command("list")
def list_pending(
    agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """List the pending approvals of all threads, oldest first."""
    with opened(db) as hookline:
        pending = hookline.approvals.pending()
        stranded = () if as_json else hookline.approvals.stranded()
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
    for each in stranded:
        say(
            f"{each.id} ({subject(each)}) was decided, but its run broke off before acting on it. "
            f"To go on: hookline resume {each.run_id}{flags_for(agent, db)}"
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
    message: Annotated[str | None, typer.Option(help="What the agent gets as the answer.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="JSON", help="A reply that is not text, such as true.")
    ] = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Answer in the tool's place, or reply to the agent's question."""
    if (message is None) == (value is None):
        raise typer.BadParameter("give either --message or --value", param_hint="--message")
    try:
        reply = message if value is None else json.loads(value)
    except ValueError as error:
        raise typer.BadParameter(f"it is not valid JSON: {error}", param_hint="--value") from None
    _decide(id, Decision("respond", message=reply), agent, db, as_json)


@app.command()
def history(
    search: Annotated[str, typer.Option(help="Words in the arguments, reason, names or ids.")] = "",
    tool: Annotated[str | None, typer.Option(help="Only calls to this tool.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"{_TABLE_ROWS} for the table; otherwise all.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the decisions, latest first, with what came of each."""
    if as_csv and as_json:
        raise typer.BadParameter("it cannot be combined with --json", param_hint="--csv")
    where = ApprovalFilter(search, tool=tool)
    if as_csv:
        with opened(db) as hookline:
            table = hookline.approvals.history_csv(where, limit=limit)
        typer.echo(table, nl=False)
        return
    rows = limit or _TABLE_ROWS
    with opened(db) as hookline:
        decided = hookline.approvals.history(where, limit=limit if as_json else rows + 1)
    if as_json:
        print_json(decided)
    elif not decided:
        say("No decision matches." if search or tool else "Nothing has been decided yet.")
    else:
        header = ["ID", "Decided", "By", "Decision", "Tool", "Arguments", "Outcome", "Message"]
        print_table(header, map(_history_row, decided[:rows]))
        if len(decided) > rows:
            say("There are older ones: raise --limit, or use --csv.", dim=True)


def _history_row(approval: Approval) -> list[str]:
    verdict = approval.verdict
    assert verdict is not None
    versions = approval.args, verdict.args, verdict.executed_args
    distinct = dict.fromkeys(exact(args) for args in versions if args is not None)
    return [
        approval.id,
        formats.moment(verdict.at),
        verdict.by,
        DECISIONS[verdict.decision],
        subject(approval),
        " → ".join(excerpt(args, 200) for args in distinct),
        OUTCOMES[verdict.outcome],
        "" if verdict.message is None else excerpt(exact(verdict.message), 200),
    ]


def _decide(id: str, decision: Decision, agent: str | None, db: str | None, as_json: bool) -> None:
    with opened(db) as hookline:
        verdict = hookline.approvals.get(id).verdict
        if agent and (verdict is None or verdict.outcome == "waiting"):
            hookline.load(agent)
        run = hookline.approvals.decide_and_wait(id, decision)
    finish_with(run, as_json, flags_for(agent, db))
