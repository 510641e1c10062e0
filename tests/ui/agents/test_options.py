import pytest
from streamlit.testing.v1 import AppTest

from agent_lib.agents.catalogue import CATALOGUE
from agent_lib.ui.agents.draft import Draft


def form(entry, table, scope):
    from agent_lib.ui.agents.options import options_form

    options_form(entry, table, scope, "form")


@pytest.mark.parametrize("kind", sorted(CATALOGUE.keys() - {"mcp"}))
def test_an_entry_is_valid_as_added_and_has_a_widget_for_each_option(hookline, kind):
    table = {"tools": ["calculator"], "context": {"tier": "free"}, "middleware": []}
    draft = Draft(hookline.agents.versions("assistant")[0], table)
    draft.add(kind, hookline.agents.scope(table))
    arguments = CATALOGUE[kind], draft.entries[0], hookline.agents.scope(table)

    app = AppTest.from_function(form, args=arguments, default_timeout=60).run()

    assert not app.exception
    assert len(hookline.agents.preview("trial", table).agent.blueprint.middleware) == 1
    options = CATALOGUE[kind].model_fields.keys() - {"type"}
    assert [name for name in options if f"form:{name}" not in app.session_state] == []
