"""The approvals queue, deciding, and the history of decisions."""

from collections.abc import Iterable, Sequence
from typing import Any

from agent_lib.api.deciding import Deciding
from agent_lib.api.runs import Runs
from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.api.webhook import Webhook
from agent_lib.records.approval_history import ApprovalFilter, Expired, history_csv
from agent_lib.records.approvals import Approval, Decision
from agent_lib.records.errors import HooklineError
from agent_lib.records.runs import Run
from agent_lib.storage import approval_queries as queries
from agent_lib.storage import approvals

_ALL = ApprovalFilter()


class Approvals(Section):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._runs = Runs(services)
        self._deciding = Deciding(services)
        services.chores.append(self.expire_overdue)
        settings = services.settings.approvals
        if settings.webhook:
            url = settings.webhook.get_secret_value()
            webhook = Webhook(self._db, url, with_arguments=settings.webhook_arguments)
            services.listeners.append(webhook.announce)
            services.chores.append(webhook.announce)

    def pending(
        self, where: ApprovalFilter = _ALL, *, limit: int | None = None, offset: int = 0
    ) -> tuple[Approval, ...]:
        """Oldest first."""
        with self._db.read() as connection:
            return approvals.oldest_first(
                connection,
                approvals.PENDING,
                *queries.matching(where, self._only),
                limit=limit,
                offset=offset,
            )

    def count(self, where: ApprovalFilter = _ALL) -> int:
        """How many are pending."""
        with self._db.read() as connection:
            return approvals.count_pending(connection, *queries.matching(where, self._only))

    def pending_names(self) -> tuple[list[str], list[str]]:
        """The agents and the tools that have an approval pending."""
        with self._db.read() as connection:
            return queries.pending_names(connection, self._only)

    def get(self, approval_id: str) -> Approval:
        with self._db.read() as connection:
            return approvals.get(connection, approval_id)

    def get_many(self, approval_ids: Sequence[str]) -> tuple[Approval, ...]:
        """Those that exist, oldest first."""
        with self._db.read() as connection:
            return queries.with_ids(connection, approval_ids, self._only)

    def of_run(self, run_id: str) -> tuple[Approval, ...]:
        with self._db.read() as connection:
            return approvals.of_run(connection, run_id)

    def stranded(self, *, limit: int | None = None) -> tuple[Approval, ...]:
        """Decisions that a crash kept from being carried out. `runs.resume` carries them out."""
        with self._db.read() as connection:
            return queries.stranded(connection, self._only, limit)

    def history(
        self, where: ApprovalFilter = _ALL, *, limit: int | None = None, offset: int = 0
    ) -> tuple[Approval, ...]:
        """The latest decision first."""
        with self._db.read() as connection:
            return tuple(queries.history(connection, where, self._only, limit, offset))

    def history_csv(self, where: ApprovalFilter = _ALL, *, limit: int | None = None) -> bytes:
        with self._db.read() as connection:
            return history_csv(queries.history(connection, where, self._only, limit, 0))

    def approve(self, approval_id: str) -> Run:
        return self.decide_and_wait(approval_id, Decision("approve"))

    def edit(self, approval_id: str, args: dict[str, Any]) -> Run:
        return self.decide_and_wait(approval_id, Decision("edit", args=args))

    def reject(self, approval_id: str, message: str | None = None) -> Run:
        return self.decide_and_wait(approval_id, Decision("reject", message=message or None))

    def respond(self, approval_id: str, message: Any) -> Run:
        return self.decide_and_wait(approval_id, Decision("respond", message=message))

    def decide(self, approval_id: str, decision: Decision, *, by: str | None = None) -> Run:
        """Store a decision and return at once. The run goes on when its last one is in."""
        approval = self.get(approval_id)
        self._deciding.decide(approval, decision, self._by(by))
        return self._runs.get(approval.run_id)

    def decide_and_wait(
        self, approval_id: str, decision: Decision, *, by: str | None = None
    ) -> Run:
        """The run, once it has ended or paused again."""
        try:
            return self._runs.wait(self.decide(approval_id, decision, by=by).run_id)
        except Expired:
            # The rejection may have set the run going here, and leaving now would stop it.
            if executor := self._services.running:
                executor.wait(self.get(approval_id).run_id)
            raise

    def decide_each(
        self, approval_ids: Iterable[str], decision: Decision, *, by: str | None = None
    ) -> dict[str, HooklineError]:
        """Make one decision on several approvals. Gives the refusals, which stop no other."""
        refusals = {}
        for approval_id in dict.fromkeys(approval_ids):
            try:
                self.decide(approval_id, decision, by=by)
            except HooklineError as error:
                refusals[approval_id] = error
        return refusals

    def expire_overdue(self) -> None:
        """Reject the oldest that are past `approvals.expire_after`. Upkeep keeps calling this."""
        self._deciding.expire_overdue()

    @property
    def _only(self) -> str | None:
        return None if self._person and self._person.is_at_least("approver") else super()._only
