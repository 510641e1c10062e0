"""A button with no key becomes another when its looks change, and the click on it is lost."""

import ast
from pathlib import Path

import pytest

UI = Path(__file__).parents[2] / "agent_lib" / "ui"


@pytest.mark.parametrize("page", ["agents", "approvals", "chat", "compare"])
def test_a_button_whose_looks_can_change_has_a_key(page):
    keyless = []
    for path in (UI / page).glob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "button"):
                continue
            options = {each.arg: each.value for each in call.keywords}
            looks = [*call.args, *filter(None, map(options.get, ("type", "icon", "help")))]
            keyed = "key" in options or len(call.args) > 1
            if not keyed and not all(isinstance(each, ast.Constant) for each in looks):
                keyless.append(f"{path.name}:{call.lineno}")
    assert keyless == []
