"""What a check found wrong with a middleware stack or with a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    middleware: str
    """The middleware to change. For a fault in a reply, the model."""
    message: str
    fix: str
    span_id: int | None = None
    """Where it showed in a run. None for what was read from the stack."""
    code: str = ""
    """Names the trap, whether the stack or a trace gave it away."""
    run_id: str | None = None


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first. A trap seen in a run is listed once, and not again for the stack."""
    seen: dict[tuple[str, str], Finding] = {}
    read: list[Finding] = []
    for finding in sorted(dict.fromkeys(findings), key=_rank):
        if finding.span_id is None:
            read.append(finding)
        else:
            seen.setdefault((finding.code, finding.middleware), finding)
    unseen = [finding for finding in read if (finding.code, finding.middleware) not in seen]
    return sorted([*seen.values(), *unseen], key=_rank)


def _rank(finding: Finding) -> bool:
    return finding.severity != "error"
