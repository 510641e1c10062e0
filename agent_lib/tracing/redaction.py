"""Making the scrubber from an agent's own PII middleware and its models' keys."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import PIIMiddleware
from langchain.agents.middleware._redaction import apply_strategy
from langchain_core.language_models import BaseChatModel

from agent_lib.storage.scrubber import Rule, Scrubber, keys_of
from agent_lib.tracing.blueprint import Blueprint, Graph, Middleware, blueprint_of, blueprints_in


@dataclass(frozen=True)
class _Finder:
    """Equal for the same middleware, so that a rule is not applied twice."""

    middleware: PIIMiddleware[Any, Any]

    def __call__(self, text: str) -> Iterator[tuple[int, int, str]]:
        strategy = self.middleware.strategy
        try:
            matches = self.middleware.detector(text)
        except Exception:
            # The middleware will fail the run with this error. Nothing has cleared the text.
            yield 0, len(text), "[WITHHELD]"
            return
        for match in matches:
            value = text[match["start"] : match["end"]]
            alone = match | {"start": 0, "end": len(value), "value": value}
            replaced = apply_strategy(value, [alone], "redact" if strategy == "block" else strategy)
            yield match["start"], match["end"], replaced


def rules_of(middleware: Iterable[Middleware]) -> tuple[Rule, ...]:
    return tuple(_rule(each) for each in middleware if isinstance(each, PIIMiddleware))


def _rule(middleware: PIIMiddleware[Any, Any]) -> Rule:
    covered = {
        "human": middleware.apply_to_input,
        "ai": middleware.apply_to_output,
        "tool": middleware.apply_to_tool_results,
    }
    types = frozenset(kind for kind, applies in covered.items() if applies)
    return Rule(middleware.pii_type, types, _Finder(middleware))


def scrubber_for(graph: Graph, subagents: Sequence[Blueprint] = ()) -> Scrubber:
    """A subagent's own PII rules join in when its hooks fire, for the messages that they see."""
    own = blueprints_in(graph)
    # A node of a hand-built graph may hand the thread's messages to any agent of its file.
    covering = own if blueprint_of(graph) else dict.fromkeys([*own, *subagents])
    rules = rules_of(each for blueprint in covering for each in blueprint.middleware)
    return Scrubber(rules, [key for blueprint in (*own, *subagents) for key in _keys(blueprint)])


def _keys(blueprint: Blueprint) -> Iterator[str]:
    held = [value for each in blueprint.middleware for value in vars(each).values()]
    for value in (blueprint.arguments["model"], *held):
        for model in value if isinstance(value, list) else [value]:
            if isinstance(model, BaseChatModel):
                yield from keys_of(model)
