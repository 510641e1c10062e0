"""Making the history that an unfinished turn left behind fit to send to a provider."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agent_lib.records.messages import STAND_IN, Message
from agent_lib.runs.closing import NOT_RUN, unanswered


def repair(state: Sequence[BaseMessage], said: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The update that gives each tool call one result and adds what only the transcript has.

    `said` is the transcript of the unfinished turns.
    """
    present = {message.id for message in state}
    results = {
        m.tool_call_id: m for m in said if isinstance(m, ToolMessage) and m.id not in present
    }
    mended = _without_strays(state)
    views = [Message.from_fields(vars(message)) for message in mended]
    for at, _, call in reversed(list(unanswered(views))):
        assert call.id is not None
        fallback = ToolMessage(
            NOT_RUN,
            name=call.name,
            tool_call_id=call.id,
            status="error",
            response_metadata={STAND_IN: "not_run"},
        )
        mended.insert(at, results.get(call.id, fallback))
    mended += [m for m in _only_said(said, present) if m.id not in present]
    if len(mended) >= len(state) and all(a is b for a, b in zip(mended, state, strict=False)):
        return mended[len(state) :]
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *mended]


def _only_said(said: Sequence[BaseMessage], present: set[str | None]) -> list[BaseMessage]:
    """Words after the last message that reached the state, such as a reply that was cut short."""
    last = max((at for at, message in enumerate(said) if message.id in present), default=-1)
    return [
        message
        for message in said[last + 1 :]
        if message.type == "human"
        or (isinstance(message, AIMessage) and message.text and not _call_ids(message))
    ]


def _without_strays(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    kept: list[BaseMessage] = []
    waiting: list[str | None] = []
    for message in messages:
        if not isinstance(message, ToolMessage):
            waiting = _call_ids(message)
        elif message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        else:
            continue
        kept.append(message)
    return kept


def _call_ids(message: BaseMessage) -> list[str | None]:
    if not isinstance(message, AIMessage):
        return []
    return [*(c["id"] for c in message.tool_calls), *(c["id"] for c in message.invalid_tool_calls)]
