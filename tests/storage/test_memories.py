import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from agent_lib.agents.loop import submit
from agent_lib.api.memories import Memories
from agent_lib.storage.database import Database
from agent_lib.storage.memories import DatabaseStore

NAMESPACES = st.lists(st.sampled_from(["a", "A", "ab", "%", "_", "好"]), min_size=1, max_size=3)
VALUES = st.none() | st.fixed_dictionaries({"n": st.integers(0, 3)})
WRITES = st.lists(st.tuples(NAMESPACES.map(tuple), st.sampled_from("xy"), VALUES), max_size=12)


@settings(max_examples=40)
@given(WRITES, NAMESPACES.map(tuple))
def test_it_answers_as_langgraphs_own_store_does(writes, asked):
    def found(items):
        return sorted((item.namespace, item.key, item.value["n"]) for item in items)

    with closing(Database("memory")) as db:
        ours, theirs = DatabaseStore(db), InMemoryStore()
        for store in (ours, theirs):
            for namespace, key, value in writes:
                store.put(namespace, key, value) if value else store.delete(namespace, key)

        for prefix in ((), asked[:1], asked):
            for condition in (None, {"n": 1}, {"n": {"$gte": 2}}):
                options = {"filter": condition, "limit": 99}
                assert found(ours.search(prefix, **options)) == found(
                    theirs.search(prefix, **options)
                )
        assert found(filter(None, [ours.get(asked, "x")])) == found(
            filter(None, [theirs.get(asked, "x")])
        )
        held = {item.namespace for item in theirs.search((), limit=99)}
        assert ours.list_namespaces(suffix=asked[-1:]) == sorted(
            n for n in held if n[-1] == asked[-1]
        )


def test_values_are_scrubbed_and_a_deleted_one_leaves_the_disk():
    def on_disk():
        return b"".join(file.read_bytes() for file in Path().glob("store.db*"))

    with closing(Database("store.db")) as db:
        store = DatabaseStore(db, lambda value: {"fact": value["fact"].replace("hush", "*")})
        submit(store.aput(("u",), "k", {"fact": "quince hush"})).result()

        assert submit(store.aget(("u",), "k")).result().value == {"fact": "quince *"}
        assert b"hush" not in on_disk()
        assert b"quince" in on_disk()
        assert Memories(db).clear(("u",)) == 1
        assert b"quince" not in on_disk()


@pytest.mark.both_databases
def test_memories_are_replaced_paged_counted_and_cleared(db):
    with closing(Database(db)) as opened:
        store, memories = DatabaseStore(opened), Memories(opened)
        for namespace, key in [(("u", "a"), "1"), (("u", "ab"), "2"), (("u", "a", "x"), "3")]:
            store.put(namespace, key, {"fact": "old"})
        store.put(("u", "a"), "1", {"fact": "new\0"})

        assert [memory.key for memory in memories.list(("u", "a"))] == ["1", "3"]
        assert [item.key for item in store.search(("u",), limit=1, offset=1)] == ["3"]
        assert store.get(("u", "a"), "1").value == {"fact": "new\0"}
        assert memories.clear(("u", "a")) == 2
        assert memories.namespaces() == {("u", "ab"): 1}


def test_reading_memories_imports_no_langchain():
    code = "import sys, agent_lib.api.memories; print([m for m in sys.modules if m[:4] == 'lang'])"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
