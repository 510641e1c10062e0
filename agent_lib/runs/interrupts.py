"""From a graph's interrupts to approvals, and from decisions back to what resumes the graph."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, get_args
from uuid import uuid4

from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import BaseTool
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic import BaseModel

from agent_lib.agents.agent import Agent
from agent_lib.records.approvals import Approval, Decision, DecisionType
from agent_lib.storage.approvals import Ask
from agent_lib.storage.runs import RunRow
from agent_lib.storage.scrubber import Scrubber
from agent_lib.tracing.blueprint import Blueprint, blueprints_in
from agent_lib.tracing.changes import plain
from agent_lib.tracing.recorder import harmless

_DECISIONS: tuple[DecisionType, ...] = get_args(DecisionType)


def asks_of(state: StateSnapshot, agent: Agent, row: RunRow, scrubber: Scrubber) -> list[Ask]:
    """`state` must include its subgraphs' for a breakpoint inside one to be described."""
    now = time.time()
    if not state.interrupts:
        state = innermost(state)
    messages = state.values.get("messages", []) if isinstance(state.values, dict) else []
    calls = next((list(m.tool_calls) for m in reversed(messages) if hasattr(m, "tool_calls")), [])

    def approval(**fields: Any) -> Approval:
        fields["args"] = scrubber.value(plain(fields["args"]), pii=fields["kind"] != "tool")
        fields["description"] = scrubber.text(str(fields.get("description") or ""))
        return Approval(
            uuid4().hex[:12], row.thread_id, row.id, row.agent, created_at=now, **fields
        )

    def tool_approval(action: dict[str, Any], allowed: Sequence[str], given: Any) -> Approval:
        name = action["name"]
        twin = next((c for c in calls if (c["name"], c["args"]) == (name, action["args"])), None)
        if twin:
            calls.remove(twin)
        owner = owner_of(agent, name)
        return approval(
            kind="tool",
            tool=name,
            args=action["args"],
            allowed_decisions=tuple(each for each in _DECISIONS if each in allowed),
            description=action.get("description"),
            schema=given or (owner and _schema(owner.tools[name])),
            warning=owner and _retry_warning(owner, name),
            call_id=action.get("tool_call_id") or (twin["id"] if twin else None),
        )

    def asks(interrupt: Interrupt) -> Iterator[Ask]:
        schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else None
        match interrupt.value:
            case {"action_requests": [_, *_] as actions, "review_configs": list(reviews)} if all(
                map(_is_action, actions)
            ) and all(isinstance(review, dict) for review in reviews):
                by_name = {review.get("action_name"): review for review in reviews}
                for position, action in enumerate(actions):
                    review = by_name.get(action["name"], {})
                    allowed = review.get("allowed_decisions", ("approve", "reject"))
                    made = tool_approval(action, allowed, review.get("args_schema"))
                    yield Ask(made, interrupt.id, position)
            case {"type": "tool_approval"} as action if _is_action(action) and (
                allowed := _allowed_by(schema)
            ):
                yield Ask(tool_approval(dict(action), allowed, None), interrupt.id)
            case value:
                replies = ("respond", "reject")
                made = approval(
                    kind="question", tool=None, args=value, allowed_decisions=replies, schema=schema
                )
                yield Ask(made, interrupt.id)

    if state.interrupts:
        return [ask for interrupt in state.interrupts for ask in asks(interrupt)]
    if not state.next:
        return []
    held = approval(
        kind="breakpoint",
        tool=None,
        args={"next": state.next, **({"tool_calls": calls} if "tools" in state.next else {})},
        allowed_decisions=("approve", "reject"),
        description=f"The graph paused before {', '.join(dict.fromkeys(state.next))}.",
    )
    return [Ask(held, state.config["configurable"]["checkpoint_id"])]


def innermost(state: StateSnapshot) -> StateSnapshot:
    """The state of the graph or subgraph that has a step left to take."""
    inner = (task.state for task in state.tasks if isinstance(task.state, StateSnapshot))
    return next((innermost(each) for each in inner if each.next), state)


def resume_with(decided: Sequence[tuple[Ask, Decision]]) -> Command[Any] | None:
    """Each value is addressed to its interrupt, so it can never answer a later one."""
    values: dict[str, Any] = {}
    for ask, decision in decided:
        if ask.approval.kind == "question":
            values[ask.interrupt_id] = decision.message
        elif ask.approval.kind == "tool":
            value: dict[str, Any] = {"type": decision.type}
            if decision.type == "edit":
                value["edited_action"] = {"name": ask.approval.tool, "args": decision.args}
            elif decision.message is not None and decision.type != "approve":
                value["message"] = decision.message
            if ask.position is None:
                values[ask.interrupt_id] = value
            else:
                values.setdefault(ask.interrupt_id, {"decisions": []})["decisions"].append(value)
    return Command(resume=values) if values else None


def owner_of(agent: Agent, tool: str) -> Blueprint | None:
    """The agent or subagent that has a tool, preferring one that gates it."""
    owners = [b for b in (*blueprints_in(agent.graph), *agent.blueprints) if tool in b.tools]
    gating = (b for b in owners for m in b.middleware if tool in getattr(m, "interrupt_on", ()))
    return next(gating, owners[0] if owners else None)


@harmless
def _schema(tool: BaseTool) -> dict[str, Any]:
    schema = tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return schema.model_json_schema()
    return dict(plain(schema))


def _is_action(value: Any) -> bool:
    match value:
        case {"name": str(), "args": dict()}:
            return True
    return False


def _allowed_by(schema: dict[str, Any] | None) -> list[str]:
    match schema:
        case {"discriminator": {"mapping": dict(decisions)}}:
            return list(decisions)
        case {"properties": {"type": {"const": str(only)}}}:
            return [only]
    return []


def _retry_warning(owner: Blueprint, tool: str) -> str | None:
    for each in owner.middleware:
        if isinstance(each, ToolRetryMiddleware) and each.max_retries:
            only = each._tool_filter
            if only is None or tool in only:
                return (
                    f"If {tool} fails, the agent's {each.name} may run it up to "
                    f"{each.max_retries + 1} times in all."
                )
    return None
