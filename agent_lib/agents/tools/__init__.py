"""The built-in tools. Exported agents import from here, and so may yours.

A request that the model can mend, such as a bad path, comes back to it as an error result.
An outage is raised, for retry and error middleware to handle.
"""

from agent_lib.agents.tools.arithmetic import calculator
from agent_lib.agents.tools.clock import current_time
from agent_lib.agents.tools.files import Workspace
from agent_lib.agents.tools.memory import recall, remember
from agent_lib.agents.tools.profile import ProfileState, get_profile, update_profile
from agent_lib.agents.tools.weather import OpenMeteo

__all__ = [
    "OpenMeteo",
    "ProfileState",
    "Workspace",
    "calculator",
    "current_time",
    "get_profile",
    "recall",
    "remember",
    "update_profile",
]
