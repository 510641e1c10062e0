"""The schema. A change here needs a revision in `storage/migrations`."""

from agent_lib.storage.tables import agents, approvals, comparisons, runs, sign_outs, threads, usage
from agent_lib.storage.tables.runs import metadata

__all__ = [
    "agents",
    "approvals",
    "comparisons",
    "metadata",
    "runs",
    "sign_outs",
    "threads",
    "usage",
]
