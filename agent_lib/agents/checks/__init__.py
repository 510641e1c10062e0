"""The traps that can be read from an agent's middleware before it has run."""

from dataclasses import replace
from functools import lru_cache

from langchain.agents.middleware import ModelCallLimitMiddleware

from agent_lib.agents.agent import Agent
from agent_lib.agents.checks import models, tools
from agent_lib.agents.checks.jumps import check_jumps
from agent_lib.agents.checks.subagents import family_of
from agent_lib.records.findings import Finding, distinct
from agent_lib.tracing.blueprint import Blueprint
from agent_lib.tracing.checks import StackFacts

__all__ = ["check", "facts_of"]


def check(agent: Agent) -> list[Finding]:
    """Errors first. The stacks of subagents are checked too."""
    return list(_check(agent))


def facts_of(agent: Agent) -> StackFacts:
    gated: dict[str, frozenset[str]] = {}
    for blueprint in _family(agent):
        for each in tools.reviewers(blueprint, "batched"):
            gated[each.name] = gated.get(each.name, frozenset()).union(each.interrupt_on)
    own = agent.blueprint.middleware if agent.blueprint else ()
    limits = (each for each in own if isinstance(each, ModelCallLimitMiddleware))
    return StackFacts(gated, {each.name: each.run_limit for each in limits if each.run_limit})


@lru_cache(maxsize=16)
def _check(agent: Agent) -> tuple[Finding, ...]:
    family = _family(agent)
    findings: dict[Finding, Finding] = {}
    for blueprint in family:
        for finding in (
            *models.check_fallbacks(blueprint),
            *models.check_summarizers(blueprint),
            *tools.check_approvals(blueprint),
            *tools.check_names(blueprint, family),
            *check_jumps(blueprint),
        ):
            own = blueprint is agent.blueprint
            where = "" if own else f"In {blueprint.name or 'a subagent'}: "
            # A subagent that inherits a faulty setting adds nothing to the first finding.
            findings.setdefault(finding, replace(finding, message=where + finding.message))
    return tuple(distinct([*agent.findings, *findings.values()]))


@lru_cache(maxsize=16)
def _family(agent: Agent) -> list[Blueprint]:
    return family_of(agent.graph)
