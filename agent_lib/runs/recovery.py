"""Ending the runs whose process died. Nothing is run again."""

from agent_lib.runs.closing import end_run
from agent_lib.storage import runs
from agent_lib.storage.database import Database
from agent_lib.storage.owners import Owner

CRASHED = "The process that ran this turn ended before the turn did. No tool was run again."


def recover(db: Database, owner: Owner) -> None:
    with db.read() as connection:
        owners = {row.owner for row in runs.running(connection)}
    dead = {each for each in owners if not owner.is_alive(each)}
    if not dead:
        return
    with db.write() as connection:
        orphans = [row.id for row in runs.running(connection) if row.owner in dead]
        erase = [end_run(connection, run_id, "failed", CRASHED, "crashed") for run_id in orphans]
    if any(erase):
        db.erase()
