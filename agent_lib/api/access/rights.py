"""The questions that the rules ask about one person."""

from dataclasses import replace

from agent_lib.records.approvals import Approval
from agent_lib.records.errors import Forbidden, NotFound
from agent_lib.records.people import Person, Role
from agent_lib.records.runs import Run
from agent_lib.records.usage import Usage
from agent_lib.storage import approvals, people
from agent_lib.storage.database import Database
from agent_lib.storage.people import Kind


class Rights:
    def __init__(self, db: Database, person: Person) -> None:
        self.person = person
        self._db = db

    def require(self, role: Role, action: str) -> None:
        if not self.person.is_at_least(role):
            who = "admins" if role == "admin" else "approvers and admins"
            raise Forbidden(f"Only {who} can {action}, and your role is {self.person.role}.")

    def require_own(self, kind: Kind, row_id: str) -> None:
        """Someone else's id gets the very words that an unknown one does."""
        if not self.has(kind, row_id):
            raise NotFound(f"There is no {kind} {row_id!r}.")

    def has(self, kind: Kind, row_id: str) -> bool:
        return self.person.is_at_least("admin") or self.person.name == self._db.fetch(
            lambda connection: people.person_of(connection, kind, row_id)
        )

    def reviews(self, run_id: str) -> tuple[Approval, ...]:
        """All that the run has asked, if this person decides such things."""
        if not self.person.is_at_least("approver"):
            return ()
        return self._db.fetch(lambda connection: approvals.of_run(connection, run_id))

    def is_asked_by(self, run_id: str) -> bool:
        return any(approval.verdict is None for approval in self.reviews(run_id))

    def shown(self, run: Run) -> Run:
        """Of someone else's run, an approver learns where it stands and what it asks now."""
        if self.has("run", run.run_id):
            return run
        return replace(
            run,
            prompt=run.prompt if run.approvals else "",
            answer=None,
            structured_response=None,
            error=run.error and "Its owner can see why.",
            usage=Usage(),
            badges=(),
        )
