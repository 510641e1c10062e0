"""CPU time of the Approvals page with few and with many approvals.

Run it with `python benchmarks/approvals.py`.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import insert, select
from streamlit.testing.v1 import AppTest

from agent_lib import Hookline
from agent_lib.records.approval_history import ApprovalFilter
from agent_lib.storage.database import Database
from agent_lib.storage.tables.approvals import approvals
from agent_lib.storage.tables.runs import runs, threads
from agent_lib.ui import shell

PAGE = Path(__file__).parents[1] / "pages" / "approvals.py"
DECIDED = {"decision": "approve", "decided_by": "benchmark", "outcome": "ran"}


def fill(path: str, pending: int, decided: int) -> None:
    """Copies of one real approval, each pending one with a thread and a run of its own."""
    with Hookline(db=path) as hookline:
        hookline.ask("assistant", 'write_file {"path": "notes.txt", "content": "Buy milk"}')
    database = Database(path)
    with database.write() as connection:
        row = connection.execute(select(approvals)).one()._asdict()
        thread, run = (connection.execute(select(t)).one()._asdict() for t in (threads, runs))
        ids = [f"p{n}" for n in range(pending - 1)]
        connection.execute(insert(threads), [thread | {"id": id} for id in ids])
        connection.execute(insert(runs), [run | {"id": id, "thread_id": id} for id in ids])
        rows = [row | {"id": id, "thread_id": id, "run_id": id} for id in ids]
        old = row | DECIDED | {"run_id": "earlier", "executed_args": row["args"]}
        rows += [old | {"id": f"d{n}", "created_at": n, "decided_at": n} for n in range(decided)]
        connection.execute(insert(approvals), rows)
    database.close()


def milliseconds(work: Callable[[], object], times: int = 9) -> float:
    spent = []
    for _ in range(times):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return statistics.median(spent) * 1000


def draw(view: str) -> None:
    page = AppTest.from_file(PAGE, default_timeout=60)
    page.query_params["view"] = view
    page.run()
    assert not page.exception and (page.dataframe if view == "History" else page.checkbox)


def measure(pending: int, decided: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(path := f"{folder}/hookline.db", pending, decided)
        shell.start(path)
        queue = shell.hookline().approvals
        nothing = ApprovalFilter("zanzibar")
        times = {
            "queue page": milliseconds(partial(draw, "Queue")),
            "history page": milliseconds(partial(draw, "History")),
            "queue search, no match": milliseconds(partial(queue.pending, nothing, limit=10)),
            "history search, no match": milliseconds(partial(queue.history, nothing, limit=50)),
            "CSV": milliseconds(queue.history_csv, 1),
        }
        shell.close()
    print(f"{pending:,} pending, {decided:,} decided")
    for name, spent in times.items():
        print(f"  {name}: {spent:,.1f} ms")


if __name__ == "__main__":
    measure(10, 10)
    measure(1_000, 100_000)
