import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.types import Overwrite, Send
from ormsgpack import Ext

from agent_lib.storage import threads
from agent_lib.storage.database import Database
from agent_lib.storage.objects import ObjectReader, ObjectWriter
from agent_lib.storage.packing import Packer, Restorer
from agent_lib.storage.scrubber import Scrubber
from agent_lib.storage.unpacking import dumps

pytestmark = pytest.mark.both_databases


@pytest.fixture
def connection(db):
    with closing(Database(db)) as database, database.write() as opened:
        threads.add(opened, id="t", title="", agent="", origin="chat")
        yield opened


LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False)
    | st.text()
    | st.text(min_size=1, max_size=3).map(lambda text: text * 1100)
    | st.binary()
    | st.datetimes(min_value=datetime(2000, 1, 1)).map(lambda moment: moment.replace(fold=0))
    | st.frozensets(st.integers(0, 9))
)
MESSAGES = st.one_of(
    st.builds(lambda text, id: HumanMessage(text, id=id), st.text(), st.none() | st.text()),
    (LEAVES | st.just({})).map(lambda each: ToolMessage("", tool_call_id="1", artifact=each)),
    st.text(min_size=1).map(RemoveMessage),
)
VALUES = st.recursive(
    LEAVES | MESSAGES | st.lists(MESSAGES),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text() | st.integers(0, 9), inner, max_size=4)
        | inner.map(Overwrite)
        | inner.map(lambda value: Send("tools", value))
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(VALUES)
@example({f"key {number}": [number] * 70 for number in range(200)})
@example(AIMessage("", tool_calls=[{"name": "add", "args": {"a": 10**30}, "id": "1"}], extra=1))
def test_a_value_comes_back_as_it_went_in(connection, value):
    packer = Packer("t", Scrubber())
    key = packer.put(value)
    packer.objects.flush(connection)
    assert Restorer(connection, "t").value(key) == value


def test_similar_lists_share_nearly_all_their_nodes(connection):
    writer = ObjectWriter("t")
    keys = [writer.put(str(number).encode()) for number in range(5000)]
    writer.put_list(keys)
    for variant in (keys[7:], [*keys, keys[0]], [*keys[:2500], *keys[2501:]], [], keys[:1] * 99):
        writer.flush(connection)
        writer.committed()
        before = len(writer.stored)
        root = writer.put_list(variant)
        writer.flush(connection)
        writer.committed()
        assert len(writer.stored) - before <= 12
        assert ObjectReader(connection, "t").get_list(root) == variant


def test_stored_data_cannot_name_code_to_import_or_call(connection):
    restorer = Restorer(connection, "t")
    assert restorer.foreign(dumps(Ext(0, dumps(["os", "mkdir", "made"])))) == "made"
    assert restorer.foreign(dumps(Ext(0, dumps(["tabnanny", "check", 1])))) == 1
    assert not Path("made").exists()
    assert "tabnanny" not in sys.modules
