"""Traps around approvals, and settings that name a tool which is not there."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolEmulator,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
)

from agent_lib.agents.checks.hook_source import sets, sources_of, swallows_interrupts
from agent_lib.records.findings import Finding
from agent_lib.tracing.blueprint import Blueprint, Middleware
from agent_lib.tracing.traps import found

Reviewer = HumanInTheLoopMiddleware[Any, Any, Any]
_LISTED = 20


def reviewers(blueprint: Blueprint, mode: str | None = None) -> list[Reviewer]:
    asking = (each for each in blueprint.middleware if isinstance(each, HumanInTheLoopMiddleware))
    return [each for each in asking if each.interrupt_on and mode in (None, each.interrupt_mode)]


def check_approvals(blueprint: Blueprint) -> Iterator[Finding]:
    stack = blueprint.middleware
    gated = sorted(_gated(blueprint))
    for at, each in enumerate(stack):
        if isinstance(each, ToolRetryMiddleware):
            repeated = [name for name in gated if each._should_retry_tool(name)]
            if repeated and each.max_retries:
                yield found("retry-repeats-approval", each.name, tools=", ".join(repeated))
        inside = any(stack.index(reviewer) > at for reviewer in reviewers(blueprint, "per_call"))
        if inside and any(map(swallows_interrupts, sources_of(each, "wrap_tool_call"))):
            yield found("interrupt-swallowed", each.name)


def check_names(blueprint: Blueprint, family: Sequence[Blueprint]) -> Iterator[Finding]:
    """A deep agent hands `interrupt_on` to its subagents, so a name need fit only one of them."""
    own = _tool_names(blueprint)
    everyones = own.union(*map(_tool_names, family))
    guarded = {name for each in family for name in _gated(each)}
    for each in blueprint.middleware:
        asks = isinstance(each, HumanInTheLoopMiddleware)
        for name in _named_by(each):
            if name in own or name in (guarded if asks else everyones):
                continue
            if name in everyones:
                advice = (
                    f"{name!r} is another agent's tool. Give that agent its own approval for it."
                )
            elif close := _closest(name, own):
                advice = f"Did you mean {close!r}?"
            elif any(map(_finds_tools, blueprint.middleware)):
                continue
            else:
                advice = (
                    f"Name one of its tools: {', '.join(sorted(own)[:_LISTED]) or 'it has none'}."
                )
            code = "approval-names-no-tool" if asks else "option-names-no-tool"
            yield found(code, each.name, tool=name, advice=advice)


def _gated(blueprint: Blueprint) -> set[str]:
    named = {name for reviewer in reviewers(blueprint) for name in reviewer.interrupt_on}
    return named & _tool_names(blueprint)


def _tool_names(blueprint: Blueprint) -> set[str]:
    return {*blueprint.tools, *_names(blueprint.arguments.get("tools") or ())}


def _names(tools: Iterable[Any]) -> set[str]:
    names = (
        tool.get("function", tool).get("name")
        if isinstance(tool, dict)
        else getattr(tool, "name", None) or getattr(tool, "__name__", None)
        for tool in tools
    )
    return {name for name in names if name}


def _named_by(middleware: Middleware) -> Iterable[str]:
    if isinstance(middleware, HumanInTheLoopMiddleware):
        return list(middleware.interrupt_on)
    if isinstance(middleware, ToolRetryMiddleware):
        return middleware._tool_filter or ()
    if isinstance(middleware, ToolCallLimitMiddleware):
        return [middleware.tool_name] if middleware.tool_name else ()
    if isinstance(middleware, LLMToolEmulator):
        return sorted(middleware.tools_to_emulate)
    return ()


def _closest(name: str, names: set[str]) -> str | None:
    by_folded = {each.casefold(): each for each in names}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.8)
    return by_folded[close[0]] if close else None


def _finds_tools(middleware: Middleware) -> bool:
    """Whether it can run tools that the graph was not built with."""
    if middleware.name in ("ToolSearchMiddleware", "SkillsMiddleware"):
        return True
    if isinstance(middleware, PIIMiddleware):  # It swaps a tool for a silent copy of itself.
        return False
    return any(sets(source, "tool") for source in sources_of(middleware, "wrap_tool_call"))
