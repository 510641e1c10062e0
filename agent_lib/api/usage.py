"""Usage."""

from agent_lib.api.services import Services


class UsageReports:
    def __init__(self, services: Services) -> None:
        self._services = services
