"""Makes the shipped Streamlit configuration the one in force.

Streamlit merges the files of the home and working directories and `STREAMLIT_*` variables into it.
Those belong to the user's other apps, and could switch off a safeguard or half of the theme.
"""

import tomllib
from typing import Any

from streamlit import config

from agent_lib.ui.site import SITE

_FILE = SITE / ".streamlit" / "config.toml"


def apply(options: dict[str, Any]) -> None:
    """Reload from the shipped file alone, with `options` for what it leaves to the launcher."""
    shipped = {
        f"{section}.{name}": value
        for section, values in tomllib.loads(_FILE.read_text(encoding="utf-8")).items()
        if section != "theme"
        for name, value in values.items()
    }
    # Streamlit has no setting for where it looks.
    config.get_config_files = lambda file_name: [str(_FILE.with_name(file_name))]
    # With nothing to compare against, it does not ask for a restart.
    config._config_options = None
    config.get_config_options(options_from_flags=shipped | options)


def launched_with() -> dict[str, Any]:
    """The address that `streamlit run` has already bound, and its theme and logger flags."""
    options = {
        name: option.value
        for name, option in config.get_config_options().items()
        if option.where_defined == config._DEFINED_BY_FLAG and name.startswith(("theme", "logger"))
    }
    return options | {name: config.get_option(name) for name in ("server.address", "server.port")}
