"""Long-term memory: facts about a user that every thread of theirs can recall."""

from typing import Any
from uuid import uuid4

from langchain.tools import ToolRuntime
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore

from agent_lib.agents.context import DEFAULT_USER, context_values
from agent_lib.agents.tools.definition import as_tool

MAX_CHARACTERS = 2_000
MAX_FACTS = 1_000
RECALLED = 50


@as_tool
def remember(fact: str, runtime: ToolRuntime[Any, Any]) -> str:
    """Keep a fact about the user for later conversations."""
    fact = fact.strip()
    if not 0 < len(fact) <= MAX_CHARACTERS:
        raise ToolException(f"A fact must have from 1 to {MAX_CHARACTERS:,} characters.")
    facts = _facts(runtime)
    if fact not in facts:
        if len(facts) >= MAX_FACTS:
            raise ToolException(f"{MAX_FACTS:,} facts are kept for this user, which is the limit.")
        # A key made from the fact would outlive the scrubbing of personal data in it.
        _store(runtime).put(_namespace(runtime), uuid4().hex[:12], {"fact": fact})
    return f"Remembered: {fact}"


@as_tool
def recall(runtime: ToolRuntime[Any, Any], about: str = "") -> str:
    """List facts kept about the user in any conversation, those with a word of `about` first."""
    words = about.casefold().split()
    facts = sorted(_facts(runtime), key=lambda fact: -sum(w in fact.casefold() for w in words))
    lines = [f"- {fact}" for fact in facts[:RECALLED]]
    if len(facts) > RECALLED:
        lines.append(f"({len(facts) - RECALLED} more are kept. Narrow the search with `about`.)")
    return "\n".join(lines) or "Nothing is remembered about this user."


def _facts(runtime: ToolRuntime[Any, Any]) -> list[str]:
    items = _store(runtime).search(_namespace(runtime), limit=MAX_FACTS)
    return [str(item.value.get("fact", item.value)) for item in items]


def _store(runtime: ToolRuntime[Any, Any]) -> BaseStore:
    if runtime.store is None:
        raise ToolException("This agent has no store. Pass `store=` to create_agent.")
    return runtime.store


def _namespace(runtime: ToolRuntime[Any, Any]) -> tuple[str, str]:
    user = str(context_values(runtime.context).get("user_id", "")) or DEFAULT_USER
    # A label may not hold a full stop, and user ids are often email addresses.
    return "memories", user.replace("%", "%25").replace(".", "%2E")
