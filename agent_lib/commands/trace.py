"""`hookline trace`."""

from agent_lib.commands.ask import RunId
from agent_lib.commands.opening import opened
from agent_lib.commands.options import AgentOption, DbOption, JsonOption
from agent_lib.commands.printing import exact, print_json, run_summary, say
from agent_lib.records import formats
from agent_lib.records.spans import Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.account import Step, account_of
from agent_lib.tracing.tree import SpanTree, public_changes


def trace(
    run_id: RunId, agent: AgentOption = None, db: DbOption = None, as_json: JsonOption = False
) -> None:
    """Print who changed what in a run, and then every hook, model attempt and tool call."""
    with opened(db) as hookline:
        found = hookline.traces.get(run_id)
        asked = hookline.approvals.of_run(run_id)
    if as_json:
        print_json(found)
        return
    run = found.run
    say(f"{run.agent} (version {run.code_version or 'unknown'}): {run.prompt}")
    say(f"{run_summary(run)}\n", dim=True)
    if run.partial:
        say("Partial: the graph was built by hand or before instrument(), so hooks may be missing.")
    tree = SpanTree(found.spans)
    for step in account_of(run, tree, asked):
        _print_step(step)
    say()
    for span, depth in tree.walk():
        _print_span(span, "  " * depth, tree)
    if run.error:
        say(f"\n{run.error}")


def _print_step(step: Step) -> None:
    words = [step.actor, step.text]
    if step.within:
        words.append(f"inside {step.within}")
    if step.repeats:
        words.append(f"({len(step.span_ids):,} times)")
    detail = f": {step.detail}" if step.detail else ""
    say(f"{step.span.id:>4}  {' '.join(words)}{detail}")


def _print_span(span: Span, indent: str, tree: SpanTree) -> None:
    facts = [f"{span.name}.{span.hook}" if span.hook else f"{span.kind} {span.name}"]
    if span.tool:
        facts[0] += f" {excerpt(exact(span.tool.args), 80)}"
    facts.append(formats.duration(tree.seconds(span)))
    if tree.children(span):
        facts[-1] += f" (own {formats.duration(tree.own_seconds(span))})"
    if span.model and span.status == "ok":
        facts.append(formats.usage_summary(span.model.usage))
    if span.status != "ok":
        facts.append(span.status)
    say(f"{span.id:>4}  {indent}{' · '.join(facts)}", dim=tree.idle(span))
    for change in public_changes(span):
        say(f"      {indent}  → {change.summary}")
    if span.error and tree.raised(span):
        say(f"      {indent}  ✗ {excerpt(span.error, 200)}")
