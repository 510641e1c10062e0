"""The rule for each method of the facade. A method that has none is closed to everyone."""

from collections.abc import Callable, Mapping
from typing import Any

from agent_lib.api.access.rights import Rights
from agent_lib.records.errors import Forbidden
from agent_lib.storage.people import Kind

Arguments = Mapping[str, Any]
Rule = Callable[[Rights, Arguments], None]
"""Raises if the call is not allowed."""


def anyone(rights: Rights, given: Arguments) -> None:
    """The method reads nobody's data, or its section keeps it to the person's own."""


def admin(rights: Rights, given: Arguments) -> None:
    rights.require("admin", "do that")


def closed(rights: Rights, given: Arguments) -> None:
    raise Forbidden("That is only for commands and scripts on the server.")


def _own(kind: Kind, argument: str | None = None) -> Rule:
    return lambda rights, given: rights.require_own(kind, given[argument or f"{kind}_id"])


def _start(rights: Rights, given: Arguments) -> None:
    # A thread that does not exist is refused too. Were it created, refusals would show which do.
    if given["thread_id"] is not None:
        rights.require_own("thread", given["thread_id"])
    if given["instead_of"] is not None:
        rights.require_own("run", given["instead_of"])


def _compare(rights: Rights, given: Arguments) -> None:
    if given["plan"].source_run_id is not None:
        rights.require_own("run", given["plan"].source_run_id)


def _attach(rights: Rights, given: Arguments) -> None:
    if given["data"] is None:  # It would be read from the server's disk.
        closed(rights, given)


def _has_own_thread(rights: Rights, given: Arguments) -> None:
    rights.require_own("thread", given["thread"].id)


def _thread_or_all(rights: Rights, given: Arguments) -> None:
    (admin if given["thread_id"] is None else _own("thread"))(rights, given)


def _see_approval(rights: Rights, given: Arguments) -> None:
    if not rights.person.is_at_least("approver"):
        rights.require_own("approval", given["approval_id"])


def _decide(rights: Rights, given: Arguments) -> None:
    if "approval_id" in given:
        _see_approval(rights, given)
    rights.require("approver", "decide")


def _asked(rights: Rights, given: Arguments) -> None:
    if not rights.reviews(given["run_id"]):
        rights.require_own("run", given["run_id"])


def _asking(rights: Rights, given: Arguments) -> None:
    if not rights.is_asked_by(given["run_id"]):
        rights.require_own("run", given["run_id"])


def _stranded(rights: Rights, given: Arguments) -> None:
    verdicts = (approval.verdict for approval in rights.reviews(given["run_id"]))
    if not any(verdict and verdict.outcome == "waiting" for verdict in verdicts):
        rights.require_own("run", given["run_id"])


def _each(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


RULES: dict[str, dict[str, Rule]] = {
    "agents": {
        **_each(anyone, "names get problem models default_model is_scripted"),
        **_each(admin, "versions scope preview save delete export"),
    },
    "approvals": {
        **_each(anyone, "pending count pending_names get_many stranded history history_csv"),
        **_each(_decide, "approve edit reject respond decide decide_and_wait decide_each"),
        "get": _see_approval,
        "of_run": _own("run"),
        "expire_overdue": closed,
    },
    "checks": {"of_agent": anyone, "of_run": _own("run"), "of_agent_and_runs": admin},
    "comparisons": {
        **_each(anyone, "read_prompts read_only_tools choices check recent"),
        **_each(_compare, "preview start run"),
        **_each(_own("comparison"), "get wait stop delete drafts scores prompts trials report"),
    },
    "exports": {"run_json": _own("run"), "run_ids": _thread_or_all, "send_otlp": closed},
    "memories": _each(anyone, "namespaces list delete clear"),
    "runs": {
        **_each(anyone, "workers check_message"),
        **_each(_own("run"), "wait follow stop"),
        **_each(_stranded, "can_resume resume"),
        "start": _start,
        "get": _asked,
        "close": _asking,
    },
    "threads": {
        **_each(anyone, "recent takes_context"),
        **_each(_own("thread"), "get turns messages rename export delete"),
        **_each(_own("run"), "switch fork"),
        "turns_to": _asking,
        "has_later_turns": _has_own_thread,
        "attach": _attach,
        "prune": admin,
    },
    "traces": {
        **_each(anyone, "find names"),
        **_each(_own("run"), "next_turn get revision request outline context_growth state"),
    },
    "usage": _each(anyone, "report agents"),
}
