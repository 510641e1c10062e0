"""What a follower of a live run is told, in order."""

from dataclasses import dataclass
from typing import Any, Literal

from agent_lib.records.messages import Message

Channel = Literal["text", "reasoning"]


@dataclass(frozen=True)
class Token:
    """More of the reply that is being written."""

    text: str
    channel: Channel = "text"


@dataclass(frozen=True)
class Restart:
    """Discard the tokens so far: a new model attempt replaces them."""

    model: str


@dataclass(frozen=True)
class Said:
    """A whole message joined the transcript, or replaced the one with its id.

    An assistant message supersedes the tokens before it.
    """

    message: Message


@dataclass(frozen=True)
class Activity:
    """A tool started, in the agent or in the named subagent."""

    tool: str
    args: Any
    subagent: str | None = None


@dataclass(frozen=True)
class Progress:
    """A value that a tool or hook sent through the stream writer."""

    value: Any


Event = Token | Restart | Said | Activity | Progress
