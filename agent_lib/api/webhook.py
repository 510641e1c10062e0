"""Announcing each pending approval to a URL, at most once."""

import html
import logging
from contextvars import ContextVar
from typing import Any

from agent_lib.records.approval_history import subject
from agent_lib.records.approvals import Approval
from agent_lib.storage import approval_queries, approvals
from agent_lib.storage.database import Database

TIMEOUT_SECONDS = 5.0
_MISSED_A_ROUND = 5
_FIELDS = ("id", "thread_id", "run_id", "agent", "kind", "tool", "allowed_decisions", "created_at")
_posting = ContextVar("posting", default=False)


class Webhook:
    def __init__(self, db: Database, url: str, *, with_arguments: bool) -> None:
        self._db = db
        self._url = url
        self._fields = (*_FIELDS, "args", "description") if with_arguments else _FIELDS
        logging.getLogger("httpx").addFilter(_outside_webhook)

    def announce(self, run_id: str | None = None) -> None:
        """Those of a run that has just paused, or else a few that no process has announced."""
        with self._db.read() as connection:
            due = approval_queries.unannounced(
                connection, run_id, None if run_id else _MISSED_A_ROUND
            )
        for approval in due:
            with self._db.write() as connection:
                ours = approvals.claim_announcement(connection, approval.id)
            if ours and (fault := self._post(self._body(approval))):
                logging.getLogger("hookline").warning(
                    "approvals.webhook did not take approval %s: %s.", approval.id, fault
                )
                return  # The others wait for a later round rather than for a timeout each.

    def _body(self, approval: Approval) -> dict[str, Any]:
        text = f"{subject(approval)} waits for a decision in Hookline (approval {approval.id})."
        return {
            "event": "approval.pending",
            "text": html.escape(text, quote=False),  # Chat services read mentions in <…>.
            "approval": {name: getattr(approval, name) for name in self._fields},
        }

    def _post(self, body: dict[str, Any]) -> str | None:
        """The fault, in words that never hold the URL."""
        import httpx

        token = _posting.set(True)
        try:
            with httpx.stream("POST", self._url, json=body, timeout=TIMEOUT_SECONDS) as response:
                return None if response.is_success else f"it answered {response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return type(error).__name__
        finally:
            _posting.reset(token)


def _outside_webhook(record: logging.LogRecord) -> bool:
    """httpx logs the URL of each request, and a webhook's URL is its password."""
    return not _posting.get()
