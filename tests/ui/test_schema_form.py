import json
from typing import Literal

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from streamlit.testing.v1 import AppTest


class Address(BaseModel):
    city: str
    parent: "Address | None" = None


class Order(BaseModel):
    item: str
    count: int
    price: float
    note: str | None = None
    limit: int | None = 3
    speed: Literal["slow", "fast"] = "slow"
    gift: bool = False
    tags: list[str] = []
    address: Address | None = None


GIVEN = {"item": "tea", "count": 2, "price": 5, "address": {"city": "上海"}}


def draw():
    import streamlit as st

    from agent_lib.ui.schema_form import schema_form

    st.session_state.result = schema_form(st.session_state.schema, st.session_state.given, "f")


def form(values, schema=None):
    app = AppTest.from_function(draw, default_timeout=60)
    app.session_state.schema = Order.model_json_schema() if schema is None else schema
    app.session_state.given = values
    assert not app.run().exception
    return app


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from([*Order.model_fields, "extra", ""]), JSON))
def test_untouched_values_come_back_exactly_even_if_they_break_the_schema(values):
    assert json.dumps(form(values).session_state.result) == json.dumps(values)


def test_edits_have_the_schemas_types():
    app = form(GIVEN)
    app.text_input("f:item").set_value("")
    app.number_input("f:count").set_value(7)
    app.number_input("f:price").set_value(0.125)
    app.selectbox("f:speed").set_value(1)
    app.checkbox("f:gift").check()
    app.text_area("f:tags").set_value('["a"]')
    app.text_area("f:address").set_value("")
    assert json.dumps(app.run().session_state.result) == json.dumps(
        {"item": "", "count": 7, "price": 0.125, "speed": "fast", "gift": True, "tags": ["a"]}
    )


def test_bad_json_is_reported_and_the_edit_is_kept():
    app = form(GIVEN)
    app.text_area("f:address").set_value('{"city": ').run()
    assert "not valid JSON" in app.error[0].value
    assert app.session_state.result.errors[0].startswith("address:")
    assert app.text_area("f:address").value == '{"city": '
    app.text_area("f:address").set_value('{"city": "Oslo"}').run()
    assert app.session_state.result == GIVEN | {"address": {"city": "Oslo"}}
    assert not app.session_state.result.errors


def test_hidden_characters_and_huge_numbers_are_edited_as_json():
    app = form({"item": "a\u202eb", "count": 2**60 + 1})
    assert app.text_area("f:item").value == '"a\\u202eb"'
    assert app.text_area("f:count").value == str(2**60 + 1)


def test_references_that_loop_or_lead_nowhere_fall_back_to_json():
    properties = {"a": {"$ref": "#/properties/a"}, "b": {"$ref": "other.json#/x"}, "c": True}
    app = form({"a": 1}, {"properties": properties})
    assert [box.key for box in app.text_area] == ["f:a", "f:b", "f:c"]
