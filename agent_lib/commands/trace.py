"""`hookline trace`."""

from agent_lib.commands.ask import RunId
from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import exact, print_json, run_summary, say
from agent_lib.records import formats
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt


def trace(
    run_id: RunId, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Print every hook, model attempt and tool call of a run, with what each changed."""
    with opened(db) as hookline:
        found = hookline.traces.get(run_id)
    if as_json:
        print_json(found)
        return
    run = found.run
    say(f"{run.agent} (version {run.code_version or 'unknown'}): {run.prompt}")
    say(f"{run_summary(run)}\n", dim=True)
    if run.partial:
        say("Partial: the graph was built by hand or before instrument(), so hooks may be missing.")
    children: dict[int | None, list[Span]] = {}
    for span in found.spans:
        children.setdefault(span.parent_id, []).append(span)
    waiting = [(span, 0) for span in reversed(children.get(None, []))]
    while waiting:
        span, depth = waiting.pop()
        inner = children.get(span.id, [])
        _print_span(span, "  " * depth, inherited=any(c.error == span.error for c in inner))
        waiting += [(child, depth + 1) for child in reversed(inner)]
    if run.error:
        say(f"\n{run.error}")


def _print_span(span: Span, indent: str, inherited: bool) -> None:
    facts = [f"{span.name}.{span.hook}" if span.hook else f"{span.kind} {span.name}"]
    if span.tool:
        facts[0] += f" {excerpt(exact(span.tool.args), 80)}"
    facts.append(formats.duration(span.seconds))
    if span.model and span.status == "ok":
        facts.append(formats.usage_summary(span.model.usage))
    if span.status != "ok":
        facts.append(span.status)
    changes = [change for change in span.changes if not change.private]
    idle = span.kind == "hook" and span.status == "ok" and not changes
    say(f"{span.id:>4}  {indent}{' · '.join(facts)}", dim=idle)
    for change in changes:
        say(f"      {indent}  → {change.summary}")
    if span.error and not inherited:
        say(f"      {indent}  ✗ {excerpt(span.error, 200)}")
