from pathlib import Path

import pytest

from tests.support.open_meteo import OpenMeteoServer
from tests.support.provider import Call
from tests.support.specs import changes_of, configured, decide, last_request, spans_of


@pytest.fixture
def hookline():
    with OpenMeteoServer() as weather, configured(weather.toml) as opened:
        yield opened


def suggested(hookline, name):
    """A run of each suggestion, each on an empty thread."""
    return [hookline.ask(name, each.prompt) for each in hookline.agents.get(name).suggestions]


def test_the_assistant_shows_a_tool_an_approval_a_redaction_and_a_fallback(hookline):
    tool, approval, redaction, fallback = suggested(hookline, "assistant")

    assert "391" in tool.answer
    assert decide(hookline, approval, "approve").status == "completed"
    assert Path(".hookline/workspace/todo.txt").read_text() == "Buy milk"
    assert "[REDACTED_EMAIL]" in redaction.answer
    attempts = spans_of(hookline, fallback, "model")
    assert [(span.name, span.status) for span in attempts] == [
        ("demo (scripted)", "error"),
        ("demo-backup (scripted)", "ok"),
    ]
    assert attempts[0].model.status_code == 429
    assert fallback.scripted


def test_with_a_real_model_no_suggestion_relies_on_the_script(provider):
    with configured(**provider.env()) as hookline:
        for name in hookline.agents.names():
            agent = hookline.agents.get(name)
            assert not agent.scripted
            assert "SCRIPTED" not in hookline.agents.export(name)
            assert not any(
                "Simulate" in s.prompt or "invalid" in s.prompt for s in agent.suggestions
            )


def test_the_checks_find_nothing_in_any_of_them(hookline):
    assert [f for name in hookline.agents.names() for f in hookline.checks.of_agent(name)] == []


def test_the_briefer_gives_a_brief_from_its_tools_and_its_audit_log(hookline):
    sums, weather, mended = suggested(hookline, "briefer")

    assert sums.structured_response["points"] == [f"calculator returned: {n}" for n in (24, 540)]
    system = last_request(hookline, sums).messages[0].text
    assert '- calculator {"expression": "3 * 8"}: ok' in system
    assert '- calculator {"expression": "12 * 45"}: ok' in system
    assert "-3.5 °C" in str(weather.structured_response["points"])
    assert mended.structured_response["confidence"] == 1
    assert len(spans_of(hookline, mended, "model")) == 3


def test_the_briefer_makes_at_most_four_model_calls(provider):
    provider.respond(lambda _: Call("calculator", {"expression": "1"}))
    with configured(**provider.env()) as hookline:
        assert hookline.ask("briefer", "Go").structured_response is None
    assert len(provider.requests) == 4


def test_the_long_chat_summarizes_at_its_first_suggestion(hookline):
    prompts = [each.prompt for each in hookline.agents.get("long-chat").suggestions]
    first, _, recap = (hookline.ask("long-chat", prompt, thread_id="t") for prompt in prompts)

    assert "Scripted summary" in str(changes_of(hookline, first, "SummarizationMiddleware"))
    assert "210" in first.answer
    assert "Scripted summary" in recap.answer
    assert "Friday" in recap.answer


def test_the_planner_keeps_todos_and_delegates(hookline):
    plan, delegated = suggested(hookline, "planner")

    tools = spans_of(hookline, plan, "tool")
    assert [span.name for span in tools if span.agent != "researcher"] == [
        "write_todos",
        "ask_researcher",
        "write_todos",
    ]
    assert "270" in plan.answer
    assert "Asia/Tokyo" in plan.answer
    assert str(2**64) in delegated.answer


def test_the_guarded_agent_trips_each_guard(hookline):
    card, chinese, refused, filtered, limited = suggested(hookline, "guarded")

    assert "**** **** **** 1111" in card.answer
    assert "是[REDACTED_EMAIL]谢" in chinese.answer
    assert spans_of(hookline, refused, "model") == []
    assert filtered.answer == "The answer was withheld by the output filter."
    assert "limit" in limited.answer
