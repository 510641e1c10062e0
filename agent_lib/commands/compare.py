"""`hookline compare` and `hookline comparisons`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
from agent_lib.commands.printing import complain, exact, print_json, print_table, safe, say
from agent_lib.records import formats
from agent_lib.records.comparisons import FAULTS, Comparison, Contender, Fault, Plan, Retry
from agent_lib.records.errors import InvalidInput
from agent_lib.runs.comparison import scores
from agent_lib.runs.comparison.ladder import path_of

if TYPE_CHECKING:
    from agent_lib.hookline import Hookline
    from agent_lib.runs.comparison.report import Report

app = typer.Typer()
saved = typer.Typer(help="List, show, stop and delete comparisons.", no_args_is_help=True)
app.add_typer(saved, name="comparisons")

Id = Annotated[str, typer.Argument(metavar="ID")]
CsvOption = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Also write one row a run.")
]

_FAULT_OPTIONS = {"first": int, "rate": float, "seconds": float}


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@app.command()
def compare(
    text: Annotated[str | None, typer.Argument(help="The prompt, or - for stdin.")] = None,
    model: Annotated[
        list[str] | None, _option("A[,FALLBACK…]", "A contender: a model or a fallback chain.")
    ] = None,
    without: Annotated[
        list[str] | None,
        _option("MIDDLEWARE", "A contender with this switched off. Also runs the agent as it is."),
    ] = None,
    previous: Annotated[
        bool, typer.Option("--previous", help="The previous version, and the agent as it is.")
    ] = False,
    fault: Annotated[
        list[str] | None,
        _option(
            "MODEL=KIND",
            f"Inject {', '.join(FAULTS)}. Add :first=N, :rate=0.3 or :seconds=S to the kind.",
        ),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Prompts, as CSV, JSONL or text.")] = None,
    column: Annotated[str | None, _option("NAME", "The file's column or key.")] = None,
    encoding: Annotated[str | None, _option("NAME", "The file's, if not Unicode.")] = None,
    run: Annotated[str | None, _option("RUN_ID", "A past turn, in place of a prompt.")] = None,
    retries: Annotated[int | None, _option("N", "The retries of each --model.")] = None,
    retry_delay: Annotated[float, _option("S", "Seconds before the first retry.")] = 1.0,
    retry_scope: Annotated[
        Literal["model", "chain"], typer.Option(help="Retry each model, or the whole chain.")
    ] = "model",
    repeats: Annotated[int, _option("N", "Runs of each prompt by each contender.")] = 1,
    seed: Annotated[int, _option("N", "Decides which calls a fault's rate hits.")] = 0,
    at_once: Annotated[int, _option("N", "The most runs at a time.")] = Plan.at_once,
    emulate: Annotated[str | None, _option("MODEL", "Makes up withheld tools' results.")] = None,
    csv: CsvOption = None,
    context: ContextOption = None,
    state: StateOption = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run models, fallback chains or variants of an agent side by side, with no side effects."""
    if sum(given is not None for given in (text, file, run)) != 1:
        raise typer.BadParameter("give one of TEXT, --file and --run")
    retry = None if retries is None else Retry(retries, retry_delay, retry_scope)
    contenders = _contenders(model or [], without or [], previous, retry)
    faults = tuple(map(_fault, fault or ()))
    context_values, state_values = json_object(context, "--context"), json_object(state, "--state")
    with opened(db) as hookline:
        if text == "-":
            text = sys.stdin.read(hookline.settings.limits.message_characters + 1)
        prompts: tuple[str, ...] = () if text is None else (text,)
        if file:
            read = hookline.comparisons.read_prompts
            prompts = read(_contents(file), file.name, column=column, encoding=encoding)
        plan = Plan(
            contenders,
            prompts,
            source_run_id=run,
            faults=faults,
            repeats=repeats,
            seed=seed,
            at_once=at_once,
            emulator=emulate,
            context=context_values,
            state=state_values,
        )
        hookline.comparisons.check(plan)
        started = hookline.comparisons.start(hookline.load(agent) if agent else None, plan)
        _follow(hookline, started)
        report = hookline.comparisons.report(started.id)
    _print(report, as_json, csv)
    if report.comparison.error:
        complain(report.comparison.error)
        raise typer.Exit(1)


@saved.command("list")
def list_saved(agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False) -> None:
    """List comparisons, newest first."""
    with opened(db) as hookline:
        found = hookline.comparisons.recent(None)
    if as_json:
        print_json(found)
    elif not found:
        say("There are no comparisons. Make one with `hookline compare`.")
    else:
        rows = [
            (c.id, c.status, f"{c.done:,} of {c.runs:,}", formats.age(c.created_at), c.title)
            for c in found
        ]
        print_table(("ID", "Status", "Runs", "Started", "First prompt"), rows)


@saved.command()
def show(
    comparison_id: Id,
    csv: CsvOption = None,
    agent: AgentOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a comparison's results."""
    with opened(db) as hookline:
        report = hookline.comparisons.report(comparison_id)
    _print(report, as_json, csv)


@saved.command()
def stop(comparison_id: Id, agent: AgentOption = None, db: DbOption = None) -> None:
    """Stop a comparison. Its finished runs are kept."""
    with opened(db) as hookline:
        comparison = hookline.comparisons.stop(comparison_id)
    say(_standing(comparison))


@saved.command()
def delete(comparison_id: Id, agent: AgentOption = None, db: DbOption = None) -> None:
    """Delete a comparison with its runs."""
    with opened(db) as hookline:
        hookline.comparisons.delete(comparison_id)
    say(f"Deleted comparison {comparison_id}.")


def _contenders(
    models: list[str], without: list[str], previous: bool, retry: Retry | None
) -> tuple[Contender, ...]:
    chains = [tuple(name.strip() for name in chain.split(",")) for chain in models]
    if not all(all(chain) for chain in chains):
        raise typer.BadParameter("a model's name is empty", param_hint="--model")
    if not (chains or without or previous):
        raise typer.BadParameter("give contenders with --model, --without or --previous")
    if retry and not chains:
        raise typer.BadParameter("it applies to each --model: give one", param_hint="--retries")
    return (
        *[Contender()] * bool(without or previous or len(chains) == 1),
        *(Contender(chain, retry) for chain in chains),
        *(Contender(without=name) for name in without),
        *[Contender(previous=True)] * previous,
    )


def _fault(text: str) -> Fault:
    model, _, rest = text.partition("=")
    kind: Any
    kind, *options = rest.strip().lower().split(":")
    try:
        if not (model.strip() and kind):
            raise ValueError
        pairs = (option.split("=") for option in options)
        return Fault(model.strip(), kind, **{k: _FAULT_OPTIONS[k](value) for k, value in pairs})
    except (KeyError, ValueError):
        form = "MODEL=KIND, with :first=N, :rate=0.3 or :seconds=S after it if you like"
        raise typer.BadParameter(f"{exact(text)} is not {form}", param_hint="--fault") from None
    except InvalidInput as error:
        raise typer.BadParameter(safe(str(error)), param_hint="--fault") from None


def _contents(file: Path) -> bytes:
    from agent_lib.runs.comparison.prompt_files import LARGEST_FILE

    try:
        with file.open("rb") as opened_file:
            return opened_file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from None


def _follow(hookline: "Hookline", comparison: Comparison) -> None:
    """Show progress on stderr. Ctrl-C stops the comparison and keeps what has finished."""
    typer.echo(
        f"Making {formats.count(comparison.runs, 'run')}. Hooks run; tools do not, unless they "
        "are in read_only_tools.",
        err=True,
    )
    hidden = not sys.stderr.isatty()
    try:
        with typer.progressbar(
            length=comparison.runs, show_pos=True, file=sys.stderr, hidden=hidden
        ) as bar:
            while comparison.status == "running":
                before, comparison = comparison, hookline.comparisons.wait(comparison.id, 0.5)
                bar.update(comparison.done - before.done)
    except KeyboardInterrupt:
        hookline.comparisons.stop(comparison.id)


def _print(report: "Report", as_json: bool, csv: Path | None) -> None:
    if as_json:
        print_json(report.as_json())
    else:
        _print_text(report)
    if csv:
        try:
            csv.write_bytes(report.as_csv())
        except OSError as error:
            raise InvalidInput(
                f"{csv} cannot be written: {error.strerror}. The results are saved: "
                f"hookline comparisons show {report.comparison.id} --csv FILE"
            ) from None


def _print_text(report: "Report") -> None:
    comparison = report.comparison
    for fault in comparison.faults:
        say(f"Injected into {fault.label}")
    single = comparison.runs == len(comparison.contenders)
    answers = {each.trial.contender: each for each in report.results if single}
    for at, each in enumerate(report.scores):
        say(f"\n{at + 1}. {each.contender.label}")
        lines = {"Models": comparison.chains[at], "Answered": scores.success(each)}
        if result := answers.get(at):
            lines["Attempts"] = path_of(result.trial.ladder)
            lines["Error" if result.run.error else "Answer"] = (
                result.run.error or result.run.answer or ""
            )
        else:
            lines["Answered by"] = ", ".join(f"{m} ({n:,})" for m, n in each.answered_by.items())
            lines["Fell back"] = scores.share(each.fell_back, each.runs)
            lines["On failure"] = next(iter(each.paths), "")
        lines |= {
            "First token": scores.timing(each.first_token),
            "Total": scores.timing(each.seconds),
            "Usage": formats.usage_summary(each.usage) if each.answered and each.attempts else "",
            "Lost": scores.lost(each) if each.failures else "",
            "Run": result.run.run_id if result else "",
        }
        for name, value in lines.items():
            if value not in ("", "—"):
                say(f"   {name:<12} " + value.replace("\n", "\n" + " " * 16))
    say()
    for finding in scores.findings(report.scores):
        names = "; ".join(comparison.contenders[at].label for at in finding.winners)
        say(f"{finding.title}: {names}{' · ' * bool(names)}{finding.detail}")
    for line in filter(
        None, [scores.leader(report.scores), *scores.cautions(comparison, report.scores)]
    ):
        say(line)
    say(_standing(comparison), dim=True)


def _standing(comparison: Comparison) -> str:
    done = f"{comparison.done:,} of {formats.count(comparison.runs, 'run')}"
    return f"comparison {comparison.id} · {comparison.status} · {done}"
