"""Whether an agent can be sent a message's attachments."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agent_lib.records.attachments import kind_of, name_of
from agent_lib.records.errors import InvalidInput

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

_NOUNS = {"image": "images", "pdf": "PDFs"}


def check_attachments(agent: "Agent", blocks: Sequence[Mapping[str, Any]]) -> None:
    """Refuse what the primary model's profile rules out. With no profile, the provider decides."""
    wanted = [block for block in blocks if kind_of(block) in _NOUNS]
    if not wanted or agent.blueprint is None:
        return
    model = agent.blueprint.arguments["model"]
    if isinstance(model, str):
        from langchain.chat_models import init_chat_model

        model = init_chat_model(model)
    profile = getattr(model, "profile", None) or {}
    for block in wanted:
        kind = kind_of(block)
        if profile.get(f"{kind}_inputs") is False:
            raise InvalidInput(
                f"The model of {agent.name} cannot take {_NOUNS[kind]}, so {name_of(block)} was "
                "not sent. Leave it out, or use a model that can."
            )
