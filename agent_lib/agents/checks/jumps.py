"""Jumps that the graph ignores, or that go past an approval."""

from collections.abc import Iterator

from agent_lib.agents.checks.hook_source import jump_targets, sources_of
from agent_lib.agents.checks.tools import reviewers
from agent_lib.records.findings import Finding
from agent_lib.tracing.blueprint import Blueprint, Middleware, hooks_of
from agent_lib.tracing.traps import JUMP_TARGETS, found, ignored_jump


def check_jumps(blueprint: Blueprint) -> Iterator[Finding]:
    stack = blueprint.middleware
    branches = blueprint.builder.branches if blueprint.builder else {}
    for at, each in enumerate(stack):
        for hook in (hook for hook in hooks_of(each) if not hook.startswith("wrap")):
            written = {t for source in sources_of(each, hook) for t in jump_targets(source)}
            # Only a conditional edge reads `jump_to`. The last hook after the model always has one.
            routed = bool(branches.get(f"{each.name}.{hook}"))
            for target in sorted(written):
                if not routed or target not in JUMP_TARGETS:
                    yield ignored_jump(each.name, hook, target)
            # A hook that declares a jump and spells out only others does not take it.
            jumps = "tools" in _declared(each, hook) and ("tools" in written or not written)
            if jumps and hook == "after_model":
                # These hooks run in reverse, so the reviewers listed earlier are yet to come.
                for reviewer in reviewers(blueprint, "batched"):
                    if stack.index(reviewer) < at:
                        yield found(
                            "jump-skips-approval", each.name, hook=hook, other=reviewer.name
                        )


def _declared(middleware: Middleware, hook: str) -> set[str]:
    methods = (getattr(type(middleware), name) for name in (hook, f"a{hook}"))
    return {target for method in methods for target in getattr(method, "__can_jump_to__", ())}
