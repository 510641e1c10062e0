from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent_lib.agents.middleware import count_tokens
from agent_lib.agents.middleware.history import first_kept


def turn(calls):
    requests = [{"name": "t", "args": {}, "id": str(number)} for number in range(calls)]
    work = [AIMessage("", tool_calls=requests)] * bool(calls)
    work += [ToolMessage("结果" * 5, tool_call_id=request["id"]) for request in requests]
    return [HumanMessage("Go"), *work, AIMessage("Done")]


@given(
    st.lists(st.integers(0, 4), min_size=1, max_size=8),
    st.integers(1, 150),
    st.sampled_from(["messages", "tokens"]),
)
def test_as_many_whole_turns_as_fit_are_kept_and_always_the_last(calls, keep, unit):
    turns = [turn(count) for count in calls]
    endings = [[m for each in turns[start:] for m in each] for start in range(len(turns))]

    def size(messages):
        return len(messages) if unit == "messages" else sum(count_tokens([m]) for m in messages)

    expected = next((ending for ending in endings if size(ending) <= keep), endings[-1])
    assert endings[0][first_kept(endings[0], keep, unit) :] == expected


def test_a_chinese_character_counts_as_a_token():
    assert 1000 <= count_tokens([HumanMessage("好" * 1000)]) <= 1010
    assert 250 <= count_tokens([HumanMessage("a" * 1000)]) <= 260
