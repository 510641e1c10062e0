"""Exports."""

from agent_lib.api.services import Services


class Exports:
    def __init__(self, services: Services) -> None:
        self._services = services
