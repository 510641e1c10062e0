import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from agent_lib.agents.registry import Registry
from agent_lib.agents.settings import load_settings
from agent_lib.storage.database import Database

# One line, so that line numbers in the tests' files are easy to count.
PRELUDE = (
    "import asyncio, contextlib; from pathlib import Path; "
    "from langchain.agents import create_agent; from langchain.agents.middleware import *; "
    "from langchain_core.tools import tool; from langchain_openai import ChatOpenAI; "
    "from langgraph.graph import START, MessagesState, StateGraph; "
    "model = ChatOpenAI(model='mock', max_retries=0)\n"
)


@pytest.fixture
def write(provider, monkeypatch):
    """Write a file. Python files start with a line of imports and a `model`."""
    os.environ.update(provider.env())
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text="", prelude=True):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        start = PRELUDE if prelude and path.suffix == ".py" else ""
        path.write_text(start + dedent(text).lstrip("\n"))
        return path.resolve()

    return write


@pytest.fixture
def open_registry():
    opened = []

    def open_registry():
        database = Database("memory")
        opened.extend([registry := Registry(load_settings(), database), database])
        return registry

    yield open_registry
    for resource in opened:
        resource.close()


@pytest.fixture
def registry(write, open_registry):
    return open_registry()
