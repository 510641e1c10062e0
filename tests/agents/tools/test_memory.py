import pytest

from agent_lib.records.errors import InvalidInput
from tests.support.specs import configured


def test_a_fact_outlives_its_thread_and_a_restart_and_stays_with_its_user():
    with configured() as hookline:
        for _ in range(2):
            hookline.ask("assistant", "Remember that I like tea", context={"user_id": "ann.b"})
    with configured() as hookline:

        def recalled(user):
            context = {"user_id": user}
            return hookline.ask("assistant", "What do you remember?", context=context).answer

        assert "I like tea" in recalled("ann.b")
        assert all("Nothing" in recalled(other) for other in ("ann", "Ann.b", "ann%2Eb", ""))

        (memory,) = hookline.memories.list()
        hookline.memories.delete(memory.namespace, memory.key)
        assert "Nothing" in recalled("ann.b")


def test_a_misspelt_user_field_is_refused_rather_than_taken_for_the_default_user(hookline):
    with pytest.raises(InvalidInput, match="userid"):
        hookline.ask("assistant", "Remember that I like tea", context={"userid": "ann"})


def test_the_profile_joins_context_initial_state_and_updates_in_one_thread_only(hookline):
    setup = {"context": {"user_name": "Ada"}, "state": {"profile": {"job": "nurse"}}}
    hookline.ask("assistant", "My city is Oslo", thread_id="t", **setup)

    answer = hookline.ask("assistant", "Who am I?", thread_id="t").answer
    assert all(detail in answer for detail in ("Ada", "nurse", "Oslo"))
    assert "Oslo" not in hookline.ask("assistant", "Who am I?").answer
