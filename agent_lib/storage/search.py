"""Finding runs by what was said. Words match anywhere, as Chinese has no spaces to split at."""

import unicodedata
from collections.abc import Iterable

from sqlalchemy import Select, select

from agent_lib.records.messages import Message
from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.tables.runs import search_texts

_SAVE = upsert(search_texts)


def index(connection: Connection, run_id: str, messages: Iterable[Message]) -> None:
    said = "\n".join(m.text for m in messages if m.role in ("user", "assistant"))
    connection.execute(_SAVE, {"run_id": run_id, "text": folded(said)})


def runs_with(search: str) -> Select[str]:
    """The ids of the runs whose question and answers hold every word of `search`."""
    words = folded(search).split()[:20]
    found = (search_texts.c.text.contains(word[:200], autoescape=True) for word in words)
    return select(search_texts.c.run_id).where(*found)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")
