"""Claiming a decision and setting its run going. Expiry is one more decider."""

import time
from contextlib import suppress
from datetime import datetime

from agent_lib.api.runs import Runs, close_paused
from agent_lib.api.services import Services
from agent_lib.records import formats
from agent_lib.records.approval_history import EXPIRY, Expired
from agent_lib.records.approvals import Approval, Decision, Verdict
from agent_lib.records.errors import AgentChanged, AlreadyDecided, InvalidInput, LoadError, NotFound
from agent_lib.storage import approval_queries, approvals, runs
from agent_lib.storage.database import Connection
from agent_lib.storage.scrubber import Scrubber

AGENT_MISSING = (AgentChanged, LoadError, NotFound)
"""What a decision raises when this process lacks the agent definition that asked."""
_EXPIRIES_A_ROUND = 20
"""Each resumes a run, so a backlog is spread out."""


class Deciding:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._runs = Runs(services)
        self._expire_after = services.settings.approvals.expire_after

    def decide(self, approval: Approval, decision: Decision, by: str) -> None:
        if approval.verdict:
            if not self._carry_out_again(approval, approval.verdict, decision):
                raise _too_late(approval.id, approval.verdict)
        elif self._expire_after and approval.created_at + self._expire_after <= time.time():
            with self._db.read() as connection:
                pause = approvals.last_pause(connection, approval.run_id)
            for ask in pause:
                if ask.approval.created_at == approval.created_at:
                    self._expire(ask.approval)
            with self._db.read() as connection:
                _check_pending(connection, approval.id)
        else:
            self._check_form(approval, decision)
            self._store(approval, decision, by)

    def expire_overdue(self) -> None:
        if self._expire_after:
            moment = time.time() - self._expire_after
            with self._db.read() as connection:
                overdue = approval_queries.asked_before(connection, moment, _EXPIRIES_A_ROUND)
            for approval in overdue:
                self._expire(approval)

    def _expire(self, approval: Approval) -> None:
        reason = f"Nobody decided within {formats.duration(self._expire_after)}."
        with suppress(AlreadyDecided):
            if "reject" in approval.allowed_decisions:
                with suppress(*AGENT_MISSING):
                    self._store(approval, Decision("reject", message=reason), EXPIRY)
                    return
            with self._db.write() as connection:
                _check_pending(connection, approval.id)
                erase = close_paused(connection, approval.run_id, EXPIRY, reason)
            if erase:
                self._db.erase()

    def _store(self, approval: Approval, decision: Decision, by: str) -> None:
        if approval.kind != "tool" and decision.type == "reject":
            self._turn_down(approval, decision, by)
            return
        from agent_lib.runs.decisions import checked

        services = self._services
        run = self._runs.get(approval.run_id)
        agent = services.agent_at(run.agent, run.code_version)
        decision = checked(approval, decision, agent)
        executor = services.executor
        services.owner.announce()
        with self._db.write() as connection:
            _claim(connection, approval.id, decision, by)
            last = not approvals.pending_of(connection, run.run_id)
            if last:
                executor.claim(connection, run.run_id)
            row = runs.row_of(connection, run.run_id)
        if last:
            executor.resume(agent, row)

    def _turn_down(self, approval: Approval, decision: Decision, by: str) -> None:
        """A graph has no way to hear "no" to a question or a breakpoint, so its run ends."""
        decision = Decision("reject", message=Scrubber().value(decision.message))
        with self._db.write() as connection:
            _claim(connection, approval.id, decision, by)
            erase = close_paused(connection, approval.run_id, by, decision.message)
        if erase:
            self._db.erase()

    def _carry_out_again(self, approval: Approval, verdict: Verdict, decision: Decision) -> bool:
        """Repeating a decision that a crash kept from being acted on continues its run."""
        if (verdict.outcome, verdict.decision) != ("waiting", decision.type):
            return False
        self._services.recover()
        run = self._runs.get(approval.run_id)
        if run.status != "failed" or not self._runs.can_resume(run.run_id):
            return False
        from agent_lib.runs.decisions import checked

        again = checked(approval, decision, self._services.agent_at(run.agent, run.code_version))
        if again.args != verdict.args or again.message not in (None, verdict.message):
            return False
        try:
            self._runs.resume(run.run_id)
        except InvalidInput:  # Someone else has just continued it.
            return False
        return True

    def _check_form(self, approval: Approval, decision: Decision) -> None:
        if decision.type not in approval.allowed_decisions:
            raise InvalidInput(
                f"Approval {approval.id} does not allow {decision.type!r}. "
                f"It allows: {', '.join(approval.allowed_decisions)}."
            )
        if decision.args is not None and decision.type != "edit":
            raise InvalidInput(f"Only an edit takes arguments, and this is {decision.type!r}.")
        if decision.type == "reject" and not isinstance(decision.message, str | None):
            raise InvalidInput("The reason for a rejection must be text.")
        limit = self._services.settings.limits.message_characters
        if len(str(decision.message or "")) + len(str(decision.args or "")) > limit:
            raise InvalidInput(
                f"The decision is over the limit of {limit:,} characters "
                "(limits.message_characters)."
            )


def _claim(connection: Connection, approval_id: str, decision: Decision, by: str) -> None:
    if not approvals.decide(connection, approval_id, decision, by):
        _check_pending(connection, approval_id)


def _check_pending(connection: Connection, approval_id: str) -> None:
    if verdict := approvals.get(connection, approval_id).verdict:
        raise _too_late(approval_id, verdict)


def _too_late(approval_id: str, verdict: Verdict) -> AlreadyDecided:
    when = datetime.fromtimestamp(verdict.at).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    if verdict.by == EXPIRY:
        return Expired(f"Approval {approval_id} has expired. {verdict.message or ''}".strip())
    return AlreadyDecided(
        f"Approval {approval_id} was already decided: {verdict.decision}, "
        f"by {verdict.by} at {when}."
    )
