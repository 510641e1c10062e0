"""What a script does with Hookline, one step a call, so that each step can be watched."""

from datetime import timedelta

from agent_lib import Hookline
from agent_lib.api.traces import RunFilter
from agent_lib.records.approval_history import ApprovalFilter
from benchmarks.remote import serve
from benchmarks.results import require
from benchmarks.wide.cases import CASES


class User:
    def __init__(self, db: str) -> None:
        self._hookline = Hookline(db=db)
        self.close = self._hookline.close

    def prepare(self, case: str, thread_id: str, size: int) -> None:
        self._turn = CASES[case].prepare(self._hookline, thread_id, size)

    def turn(self) -> tuple[str, str | None]:
        run = self._turn()
        require(run.status == "completed", f"the turn is {run.status}: {run.error}")
        return run.run_id, run.answer

    def trace(self, run_id: str) -> int:
        return len(self._hookline.traces.get(run_id).spans)

    def export(self, run_id: str, thread_id: str) -> int:
        run = self._hookline.exports.run_json(run_id)
        return len(run) + len(self._hookline.threads.export(thread_id, "json"))

    def delete(self, thread_id: str) -> None:
        self._hookline.threads.delete(thread_id)

    def search_threads(self, text: str) -> int:
        return len(self._hookline.threads.recent(search=text, limit=20))

    def search_runs(self, field: str, value: str) -> int:
        return len(self._hookline.traces.find(RunFilter(**{field: value})))

    def search_decisions(self, text: str) -> int:
        return len(self._hookline.approvals.history(ApprovalFilter(text), limit=50))

    def decisions_csv(self) -> int:
        return len(self._hookline.approvals.history_csv())

    def usage(self) -> int:
        return self._hookline.usage.report().total.count

    def prune(self, days: int) -> int:
        return len(self._hookline.threads.prune(timedelta(days)))


if __name__ == "__main__":
    serve(User)
