"""`hookline check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import print_json, safe, say
from agent_lib.records.findings import Finding
from agent_lib.records.formats import count

app = typer.Typer()

RunOption = Annotated[
    str | None, typer.Option("--run", metavar="RUN_ID", help="Check this run's trace.")
]


@app.command()
def check(
    run_id: RunOption = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the traps in an agent's middleware and latest runs. An error exits with 1."""
    from agent_lib.api.runs import DEFAULT_AGENT

    with opened(db) as hookline:
        if run_id is not None:
            if agent:
                hookline.load(agent)
            subject, findings = f"run {run_id}", hookline.checks.of_run(run_id)
        else:
            loaded = hookline.load(agent or DEFAULT_AGENT)
            subject, findings = loaded.name, hookline.checks.of_agent_and_runs(loaded)
            if not loaded.blueprints:
                say(f"{subject} has no create_agent graph in it, so it has no middleware to check.")
    if as_json:
        print_json([asdict(f) | {"message": f"{f.message} {f.fix}"} for f in findings])
    else:
        _print(findings, subject)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(1)


def _print(findings: list[Finding], subject: str) -> None:
    for finding in findings:
        colour = "red" if finding.severity == "error" else "yellow"
        typer.secho(safe(f"{finding.severity}: {finding.middleware}"), fg=colour, bold=True)
        say(f"  {finding.message}\n  Fix: {finding.fix}")
        seen = f", span {finding.span_id} of run {finding.run_id}" if finding.run_id else ""
        say(f"  {finding.code}{seen}\n", dim=True)
    errors = sum(finding.severity == "error" for finding in findings)
    totals = f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')}"
    say(f"{totals if findings else 'No findings'} in {subject}.")
