"""The approvals queue, and deciding."""

from datetime import datetime
from typing import Any

from agent_lib.api.runs import Runs, close_paused
from agent_lib.api.services import Services
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.errors import AlreadyDecided, InvalidInput
from agent_lib.records.runs import Run
from agent_lib.storage import approvals, runs
from agent_lib.storage.database import Connection
from agent_lib.storage.scrubber import Scrubber


class Approvals:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._runs = Runs(services)

    def pending(self, *, limit: int | None = None) -> tuple[Approval, ...]:
        """Oldest first."""
        with self._db.read() as connection:
            return approvals.oldest_first(connection, approvals.PENDING, limit=limit)

    def count(self) -> int:
        with self._db.read() as connection:
            return approvals.count_pending(connection)

    def get(self, approval_id: str) -> Approval:
        with self._db.read() as connection:
            return approvals.get(connection, approval_id)

    def of_run(self, run_id: str) -> tuple[Approval, ...]:
        with self._db.read() as connection:
            return approvals.of_run(connection, run_id)

    def approve(self, approval_id: str) -> Run:
        """Like `edit`, `reject` and `respond`, gives the run once it ends or pauses again."""
        return self._decide_and_wait(approval_id, Decision("approve"))

    def edit(self, approval_id: str, args: dict[str, Any]) -> Run:
        return self._decide_and_wait(approval_id, Decision("edit", args=args))

    def reject(self, approval_id: str, message: str | None = None) -> Run:
        return self._decide_and_wait(approval_id, Decision("reject", message=message or None))

    def respond(self, approval_id: str, message: Any) -> Run:
        return self._decide_and_wait(approval_id, Decision("respond", message=message))

    def decide(self, approval_id: str, decision: Decision, *, by: str | None = None) -> Run:
        """Store a decision and return at once. The run goes on when its last one is in."""
        services, by = self._services, by or self._services.person
        approval = self.get(approval_id)
        _check_open(approval)
        self._check_form(approval, decision)
        if approval.kind != "tool" and decision.type == "reject":
            return self._turn_down(approval, decision, by)
        from agent_lib.runs.decisions import checked

        run = self._runs.get(approval.run_id)
        agent = services.agent_at(run.agent, run.code_version)
        decision = checked(approval, decision, agent)
        executor, owner = services.executor, services.owner.announce()
        with self._db.write() as connection:
            _claim(connection, approval_id, decision, by)
            last = not approvals.pending_of(connection, run.run_id)
            if last:
                runs.claim(connection, run.run_id, owner)
            row = runs.row_of(connection, run.run_id)
        if last:
            executor.resume(agent, row)
        return self._runs.get(run.run_id)

    def _decide_and_wait(self, approval_id: str, decision: Decision) -> Run:
        return self._runs.wait(self.decide(approval_id, decision).run_id)

    def _check_form(self, approval: Approval, decision: Decision) -> None:
        if decision.type not in approval.allowed_decisions:
            raise InvalidInput(
                f"Approval {approval.id} does not allow {decision.type!r}. "
                f"It allows: {', '.join(approval.allowed_decisions)}."
            )
        if decision.type == "reject" and not isinstance(decision.message, str | None):
            raise InvalidInput("The reason for a rejection must be text.")
        limit = self._services.settings.limits.message_characters
        if len(str(decision.message or decision.args or "")) > limit:
            raise InvalidInput(
                f"The decision is over the limit of {limit:,} characters "
                "(limits.message_characters)."
            )

    def _turn_down(self, approval: Approval, decision: Decision, by: str) -> Run:
        """A graph has no way to hear "no" to a question or a breakpoint, so its run ends."""
        decision = Decision("reject", message=Scrubber().value(decision.message))
        with self._db.write() as connection:
            _claim(connection, approval.id, decision, by)
            erase = close_paused(connection, approval.run_id, by, decision.message)
        if erase:
            self._db.erase()
        return self._runs.get(approval.run_id)


def _claim(connection: Connection, approval_id: str, decision: Decision, by: str) -> None:
    if not approvals.decide(connection, approval_id, decision, by):
        _check_open(approvals.get(connection, approval_id))


def _check_open(approval: Approval) -> None:
    if verdict := approval.verdict:
        when = datetime.fromtimestamp(verdict.at).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
        raise AlreadyDecided(
            f"Approval {approval.id} was already decided: {verdict.decision}, "
            f"by {verdict.by} at {when}."
        )
