import tomllib
from typing import get_args

from streamlit.string_util import validate_material_icon

from agent_lib.records.runs import RunStatus
from agent_lib.records.spans import HOOKS, SpanKind, SpanStatus
from agent_lib.ui.palette import HOOK_LOOKS, KIND_LOOKS, STATUS_LOOKS
from agent_lib.ui.site import SITE


def luminance(color):
    channels = [value / 255 for value in bytes.fromhex(color[1:])]
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05


def test_everything_has_a_look_and_hooks_differ():
    assert tuple(HOOK_LOOKS) == HOOKS
    assert set(KIND_LOOKS) == set(get_args(SpanKind))
    assert set(STATUS_LOOKS) == {*get_args(RunStatus), *get_args(SpanStatus)}
    assert len({look.color for look in HOOK_LOOKS.values()}) == 6


def test_looks_are_readable_in_light_and_dark():
    theme = tomllib.loads((SITE / ".streamlit/config.toml").read_text())["theme"]
    light, dark = (luminance(theme[mode]["backgroundColor"]) for mode in ("light", "dark"))
    for look in (HOOK_LOOKS | KIND_LOOKS | STATUS_LOOKS).values():
        assert validate_material_icon(look.icon)
        assert min(light / luminance(look.color), luminance(look.color) / dark) >= 3, look
