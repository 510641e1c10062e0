import json

import pytest
from streamlit.testing.v1 import AppTest

from agent_lib.ui.text import plain


def card(value):
    from agent_lib.ui.agents.structured import structured_card

    structured_card(value)


def drawn(value):
    return AppTest.from_function(card, args=(value,), default_timeout=60).run()


def test_fields_are_shown_as_text():
    image = "![x](http://127.0.0.1:1/x.png)"
    shown = [each.value for each in drawn({"title": image, "key_points": [image]}).markdown]

    assert shown == [f"##### {plain(image)}", f"**Key points**\n\n- {plain(image)}"]


@pytest.mark.parametrize("value", [[1, 2], "text", {}, {"a": {"b": None}}, {"a": [0] * 500}])
def test_any_value_is_there_in_full_as_json(value):
    assert json.loads(drawn(value).code[0].value) == value
