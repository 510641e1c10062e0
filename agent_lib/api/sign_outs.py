"""Sessions that were ended early. Every dashboard on the database refuses their cookies."""

from agent_lib.api.services import Services
from agent_lib.storage import sign_outs


class SignOuts:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._ended: set[str] = set()

    def follow(self) -> None:
        """Read them now and at each upkeep, so that `has` never waits for the database."""
        self._read()
        self._services.chores.append(self._read)

    def has(self, session_id: str) -> bool:
        return session_id in self._ended

    def add(self, session_id: str, expires_at: float) -> None:
        self._ended.add(session_id)
        with self._services.db.write() as connection:
            sign_outs.add(connection, session_id, expires_at)

    def _read(self) -> None:
        self._ended |= self._services.db.fetch(sign_outs.session_ids)
