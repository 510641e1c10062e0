"""`hookline export`."""

from pathlib import Path
from typing import Annotated

import typer

from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import print_json, safe, say
from agent_lib.records.errors import HooklineError
from agent_lib.records.formats import count

app = typer.Typer()


@app.command()
def export(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN_ID]")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to a new file.")
    ] = None,
    otlp: Annotated[
        bool, typer.Option("--otlp", help="Send spans to an OpenTelemetry collector instead.")
    ] = False,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="The collector, if not the configured one.")
    ] = None,
    thread: Annotated[
        str | None, typer.Option(metavar="ID", help="Send every run of this thread.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Send every stored run.")] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Also send what the collector has had before.")
    ] = False,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a run as JSON, with every model request, or send stored runs over OTLP."""
    if otlp or endpoint:
        if output or (run_id is not None) + (thread is not None) + every != 1:
            raise typer.BadParameter("--otlp takes one of RUN_ID, --thread and --all, and no file")
        with opened(db) as hookline:
            run_ids = [run_id] if run_id is not None else hookline.exports.run_ids(thread)
            sent = [hookline.exports.send_otlp(each, endpoint, again=again) for each in run_ids]
        _report(sent, as_json)
        return
    if run_id is None or thread or every or again:
        raise typer.BadParameter("give one RUN_ID. --thread, --all and --again go with --otlp")
    with opened(db) as hookline:
        document = hookline.exports.run_json(run_id)
    if output:
        _write(output, document)
    else:
        typer.echo(_escaped(document))


def _escaped(document: bytes) -> bytes:
    """The same JSON, without the characters that could steer a terminal."""
    text = document.decode()
    for character in {each for each in set(text) if safe(each) != each}:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text.encode()


def _write(path: Path, document: bytes) -> None:
    try:
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(document)
    except FileExistsError:
        raise HooklineError(f"{path} exists already. Remove it, or name another file.") from None
    except OSError as error:
        raise HooklineError(f"{path} cannot be written: {error.strerror}.") from None


def _report(sent: list[int], as_json: bool) -> None:
    skipped = sent.count(0)
    if as_json:
        print_json({"runs": len(sent) - skipped, "spans": sum(sent), "skipped": skipped})
        return
    say(f"Sent {count(sum(sent), 'span')} of {count(len(sent) - skipped, 'run')}.")
    if skipped:
        say(f"Left out {count(skipped, 'run')}: in progress, or sent before (see --again).")
