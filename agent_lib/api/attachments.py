"""Whether an agent can be sent the attachments of a message and of the turns before it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agent_lib.records.attachments import kind_of, name_of
from agent_lib.records.errors import InvalidInput
from agent_lib.storage import runs
from agent_lib.storage.database import Connection

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent

Blocks = Sequence[Mapping[str, Any]]

_NOUNS = {"image": "images", "pdf": "PDFs"}


def earlier_blocks(connection: Connection, run_id: str | None, agent: "Agent | None") -> Blocks:
    """Those of a turn and the turns before it, unless `agent` is the version that took them."""
    if not run_id or (agent and runs.row_of(connection, run_id).code_version == agent.version):
        return []
    turns = runs.turns(connection, run_id)
    return [block for turn in turns for message in turn.messages for block in message.blocks]


def check_attachments(
    agent: "Agent", blocks: Blocks, earlier: Blocks = (), fallbacks: bool = False
) -> None:
    """Refuse what a model's profile rules out. With no profile, the provider decides."""
    wanted = [block for block in (*blocks, *earlier) if kind_of(block) in _NOUNS]
    if not wanted or agent.blueprint is None:
        return
    from langchain.agents.middleware import ModelFallbackMiddleware
    from langchain.chat_models import init_chat_model

    from agent_lib.runs.comparison.models import label_of

    models = [agent.blueprint.arguments["model"]]
    for each in agent.blueprint.middleware:
        if fallbacks and isinstance(each, ModelFallbackMiddleware):
            models += each.models
    for model in models:
        built = init_chat_model(model) if isinstance(model, str) else model
        profile = getattr(built, "profile", None) or {}
        for block in wanted:
            kind = kind_of(block)
            if profile.get(f"{kind}_inputs") is False:
                where, way_on = (
                    ("this message", "Leave it out")
                    if block in blocks
                    else ("an earlier turn", "Start a new thread")
                )
                raise InvalidInput(
                    f"The model {label_of(model)} cannot take {_NOUNS[kind]}, and {where} holds "
                    f"{name_of(block)}. Nothing was sent. {way_on}, or use a model that can."
                )
