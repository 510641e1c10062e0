"""A section of the facade, which may be acting for someone who has signed in."""

from copy import copy
from typing import Self

from agent_lib.api.services import Services
from agent_lib.records.people import NOBODY, Person


class Section:
    """It filters lists and signs what it writes. `api/access` decides which calls reach it."""

    _services: Services
    _person: Person | None = None

    def _acting_for(self, person: Person) -> Self:
        section = copy(self)
        section._person = person
        return section

    @property
    def _maker(self) -> str:
        """Who owns a new thread or comparison."""
        return self._person.name if self._person else NOBODY

    @property
    def _only(self) -> str | None:
        """Whose rows a list holds. None is everyone's."""
        return self._maker if self._person and not self._person.is_at_least("admin") else None

    def _by(self, given: str | None = None) -> str:
        """Whom the approval history names. Someone who has signed in cannot name another."""
        return self._maker or given or self._services.person
