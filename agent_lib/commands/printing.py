"""Printing results. Text from users, models and tools cannot steer the terminal."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

import typer

from agent_lib.records import formats
from agent_lib.records.approvals import Approval
from agent_lib.records.runs import Run

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def exact(value: Any) -> str:
    """JSON on one line, with every invisible character spelt out."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def say(text: str = "", *, dim: bool = False) -> None:
    typer.secho(safe(text), dim=dim or None)


def complain(text: str) -> None:
    typer.secho(f"Error: {safe(text)}", fg="red", err=True)


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        return asdict(item) if is_dataclass(item) and not isinstance(item, type) else str(item)

    typer.echo(json.dumps(value, default=plain, indent=2 if sys.stdout.isatty() else None))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is cut short: a long cell pushes the rest of its row along."""
    from rich.cells import cell_len

    lines = [header, *([safe(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        for line in lines
    )
    typer.secho(next(padded).rstrip(), bold=True)
    typer.echo("\n".join(line.rstrip() for line in padded))


def run_summary(run: Run) -> str:
    parts = [run.status, run.model, formats.usage_summary(run.usage) if run.model else None]
    return " · ".join(filter(None, [*parts, formats.duration(run.seconds)]))


def finish_with(run: Run, as_json: bool, flags: str = "") -> None:
    """Print a run that has ended or paused, and exit with 1 if it failed."""
    if as_json:
        print_json(run)
    else:
        if run.answer:
            say(run.answer)
        if run.structured_response is not None:
            say(json.dumps(run.structured_response, ensure_ascii=False, indent=2))
        for approval in run.approvals:
            print_approval(approval, flags)
        say(f"\n{run_summary(run)}", dim=True)
        for badge in run.badges:
            say(badge.text, dim=True)
        say(f"run {run.run_id} · thread {run.thread_id}", dim=True)
    if run.status == "failed":
        complain(run.error or "The run failed.")
        raise typer.Exit(1)


def print_approval(approval: Approval, flags: str = "") -> None:
    subject = approval.tool or ("a question" if approval.kind == "question" else "a breakpoint")
    say(f"Waiting for a decision on {subject}: {exact(approval.args)}")
    if approval.warning:
        say(approval.warning)
    extras = {"edit": " --args JSON", "respond": " --message TEXT"}
    for decision in approval.allowed_decisions:
        say(f"  hookline approvals {decision} {approval.id}{extras.get(decision, '')}{flags}")


def flags_for(agent: str | None, db: str | None) -> str:
    """The options to repeat in a command that is suggested next."""
    hidden = db is not None and "://" in db
    given = {"--agent": agent, "--db": None if hidden else db}
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value)
