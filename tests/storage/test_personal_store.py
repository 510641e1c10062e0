import asyncio

from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from agent_lib.storage.personal_store import PersonalStore

NAMES = ("ann", "anna", "Ann", "a.n", "a%2En", "*")
paths = st.lists(st.sampled_from(["people", "ann", "notes"]), min_size=1, max_size=3).map(tuple)


def seen(store, path):
    items = [store.get(path, "k"), *store.search(path[:1]), *asyncio.run(store.asearch(()))]
    return (
        [item and (item.namespace, item.value) for item in items],
        store.list_namespaces(),
        store.list_namespaces(prefix=path[:1], max_depth=2),
        store.list_namespaces(suffix=path),
    )


@given(st.lists(st.tuples(st.sampled_from(NAMES), paths), min_size=1, max_size=8))
def test_each_person_seems_to_have_a_store_of_their_own(puts):
    shared, alone = InMemoryStore(), {name: InMemoryStore() for name in NAMES}
    for name, path in puts:
        for store in (PersonalStore(shared, name), alone[name]):
            store.put(path, "k", {"by": name})
    for name in NAMES:
        assert seen(PersonalStore(shared, name), puts[0][1]) == seen(alone[name], puts[0][1])
