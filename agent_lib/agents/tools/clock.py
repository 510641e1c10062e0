"""The time in any zone."""

from datetime import datetime
from difflib import get_close_matches
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from langchain.tools import ToolRuntime
from langchain_core.tools import ToolException

from agent_lib.agents.context import context_values
from agent_lib.agents.tools.definition import as_tool


@as_tool
def current_time(runtime: ToolRuntime[Any, Any], timezone: str | None = None) -> str:
    """Give the date and time in an IANA time zone, such as Asia/Tokyo, or else in the user's."""
    asked = timezone or context_values(runtime.context).get("timezone")
    zone = ZoneInfo(_zone_named(asked)) if asked else None
    now = datetime.now(zone) if zone else datetime.now().astimezone()
    return f"{now:%A %d %B %Y, %H:%M} in {zone or now.tzname()} (UTC{now:%z})"


def _zone_named(name: str) -> str:
    key = name.strip().replace(" ", "_").lower()
    if key in _zones():
        return _zones()[key]
    near = [_zones()[match] for match in get_close_matches(key[:100], _zones())]
    examples = " or ".join(dict.fromkeys(near or ["Asia/Shanghai"]))
    raise ToolException(f"{name[:100]!r} is not a time zone. Use an IANA name, such as {examples}.")


@cache
def _zones() -> dict[str, str]:
    """Each zone, by its full name and by its city."""
    names = sorted(available_timezones())
    cities = {name.rpartition("/")[2].lower(): name for name in names if name[:4] != "Etc/"}
    return cities | {name.lower(): name for name in names}
