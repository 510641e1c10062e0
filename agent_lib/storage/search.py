"""Finding runs by what was said. Words match anywhere, as Chinese has no spaces to split at."""

import unicodedata
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, Table, exists, select, union_all

from agent_lib.records.messages import Message
from agent_lib.storage.database import Connection, upsert
from agent_lib.storage.tables.runs import runs, search_texts, threads
from agent_lib.storage.tables.threads import search_titles

_SAVE = upsert(search_texts)
_SAVE_TITLE = upsert(search_titles)


def index(connection: Connection, run_id: str, messages: Iterable[Message]) -> None:
    said = "\n".join(m.text for m in messages if m.role in ("user", "assistant"))
    connection.execute(_SAVE, {"run_id": run_id, "text": folded(said)})


def index_title(connection: Connection, thread_id: str, title: str) -> None:
    connection.execute(_SAVE_TITLE, {"thread_id": thread_id, "text": folded(title)})


def runs_with(search: str) -> Select[str]:
    """The ids of the runs whose question and answers hold every word of `search`."""
    return select(search_texts.c.run_id).where(*_holds(search_texts, search))


def threads_with(search: str) -> ColumnElement[bool]:
    """True of a thread if its title, or one of its turns, holds every word. Reads all the text."""
    said = select(runs.c.thread_id).where(runs.c.id.in_(runs_with(search)))
    titled = select(search_titles.c.thread_id).where(*_holds(search_titles, search))
    return threads.c.id.in_(union_all(said, titled))


def thread_has(search: str) -> ColumnElement[bool]:
    """The same as `threads_with`, but reads only the text of the threads that it is asked of."""
    said = exists().where(runs.c.thread_id == threads.c.id, search_texts.c.run_id == runs.c.id)
    titled = exists().where(search_titles.c.thread_id == threads.c.id)
    return said.where(*_holds(search_texts, search)) | titled.where(*_holds(search_titles, search))


def _holds(table: Table, search: str) -> list[ColumnElement[bool]]:
    words = folded(search).split()[:20]
    return [table.c.text.contains(word[:200], autoescape=True) for word in words]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")
