"""What a live run has shown so far, put together from its events."""

from collections import deque
from dataclasses import dataclass, field

from agent_lib.records.events import Activity, Event, Progress, Restart, Said, Token
from agent_lib.records.messages import Message

_NOTES = 6


@dataclass
class LiveTurn:
    messages: list[Message] = field(default_factory=list)
    text: str = ""
    reasoning: str = ""
    notes: deque[Activity | Progress] = field(default_factory=lambda: deque(maxlen=_NOTES))
    """The latest that tools and subagents have reported since the model last spoke."""
    model: str = ""
    """The model that is being asked, if one is."""
    failed_model: str = ""
    """The model whose attempt the present one replaces."""

    def take(self, event: Event) -> None:
        match event:
            case Token(text, "text"):
                self.text += text
            case Token(text):
                self.reasoning += text
            case Restart(model):
                self.failed_model, self.model = self.model, model
                self.text = self.reasoning = ""
            case Said(message):
                self._add(message)
            case Progress() | Activity(subagent=str()):
                self.notes.append(event)

    def _add(self, message: Message) -> None:
        for at, earlier in enumerate(self.messages):
            if message.id and earlier.id == message.id:
                self.messages[at] = message
                return
        self.messages.append(message)
        if message.role == "assistant":
            self.text = self.reasoning = self.model = self.failed_model = ""
            self.notes.clear()
