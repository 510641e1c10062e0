"""Small agents and middleware for tests of the recorder and the executor."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import psycopg
from langchain import agents
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from agent_lib import instrument
from agent_lib.records.spans import HOOKS


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


class Adder(BaseChatModel):
    """Calls `add` once a turn, then gives the result. Keeps the requests that it gets."""

    model_name: str = "adder"
    requests: list = []  # noqa: RUF012 (Pydantic copies it for each instance)
    fails: bool = False

    @property
    def _llm_type(self):
        return "adder"

    def bind_tools(self, tools, **settings):
        return self.bind(tools=[each.name for each in tools], **settings)

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        self.requests.append(([essence(message) for message in messages], settings))
        if self.fails:
            raise ConnectionError("down")
        if messages[-1].type == "tool" or not settings.get("tools"):
            reply = AIMessage(f"It is {messages[-1].content}.")
        else:
            call = {"name": "add", "args": {"a": 1, "b": 2}, "id": "call-1"}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def essence(message):
    """A copy of what a provider would get of a message."""
    return message.type, str(message.content), repr(getattr(message, "tool_calls", None))


def build(model=None, middleware=(), tools=(add,), **options):
    instrument()
    return agents.create_agent(model or Adder(), tools, middleware=middleware, **options)


def layer(name, hooks=HOOKS, log=None, asynchronous=False):
    """A middleware whose hooks do nothing but note in `log` that they fired."""

    def method(hook):
        def note():
            if log is not None:
                log.append((name, hook))

        def node(self, state, runtime):
            note()

        def wrap(self, request, handler):
            note()
            return handler(request)

        async def anode(self, state, runtime):
            note()

        async def awrap(self, request, handler):
            note()
            return await handler(request)

        if asynchronous:
            return f"a{hook}", awrap if hook.startswith("wrap") else anode
        return hook, wrap if hook.startswith("wrap") else node

    return type(name, (AgentMiddleware,), dict(map(method, hooks)))()


def spans_of(hookline, run, kind=None):
    spans = hookline.traces.get(run.run_id).spans
    return [span for span in spans if kind in (None, span.kind)]


def said(hookline, run):
    return [(message.role, message.text) for message in hookline.threads.messages(run.thread_id)]


def stored_bytes(path="hookline.db"):
    """The database's files as they are, and then every value in it, decompressed."""
    if "://" in path:
        return _live_rows(path)
    found = [
        file.read_bytes()
        for file in Path(path).parent.glob(f"{Path(path).name}*")
        if file.is_file()
    ]
    with closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        for (table,) in tables.fetchall():
            for row in connection.execute(f'SELECT * FROM "{table}"'):
                found += map(_decoded, row)
    return b"\n".join(found)


def _live_rows(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        rows = [row for (name,) in tables for row in connection.execute(f'SELECT * FROM "{name}"')]
    return b"\n".join(_decoded(value) for row in rows for value in row)


def _decoded(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    try:
        return zlib.decompress(value[1:])
    except zlib.error:
        return value
