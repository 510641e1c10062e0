import pytest

from tests.support.specs import configured, last_request, saved

ALL = ["calculator", "current_time"]


@pytest.mark.parametrize(
    ("selections", "offered"),
    [
        (["I would use the calculator."] * 2, ALL),
        (['{"tools": ["abacus"]}'] * 2, ALL),
        (["Let me think.", '{"tools": ["calculator"]}'], ["calculator"]),
    ],
)
def test_a_bad_selection_is_retried_and_then_all_tools_are_offered(provider, selections, offered):
    provider.reply(*selections, "Done")
    with configured(**provider.env()) as hookline:
        run = hookline.ask(saved(hookline, "tool_selector", tools=ALL), "Hi")
        assert (run.error, run.answer) == (None, "Done")
        tools = last_request(hookline, run).tools
        assert [tool["function"]["name"] for tool in tools] == offered
