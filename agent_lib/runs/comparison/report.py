"""A comparison's results as JSON and as CSV."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from agent_lib.records.comparisons import Comparison, Score, Trial
from agent_lib.records.csv_export import to_csv
from agent_lib.records.runs import Run
from agent_lib.runs.comparison.ladder import path_of


@dataclass(frozen=True)
class Result:
    trial: Trial
    run: Run
    prompt: str


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    scores: Sequence[Score]
    results: Sequence[Result]

    def as_json(self) -> dict[str, Any]:
        return {
            "comparison": asdict(self.comparison),
            "scores": [_score(each) for each in self.scores],
            "results": [
                {
                    **self._place(each),
                    "run": asdict(each.run),
                    **asdict(each.trial.measures),
                    "ladder": [vars(attempt) for attempt in each.trial.ladder],
                }
                for each in self.results
            ],
        }

    def as_csv(self) -> bytes:
        """One row a run."""
        rows = [self._row(each) for each in self.results]
        return to_csv(rows[0] if rows else (), (row.values() for row in rows))

    def _place(self, result: Result) -> dict[str, Any]:
        trial = result.trial
        return {
            "contender": self.comparison.contenders[trial.contender].name,
            "prompt_number": trial.prompt + 1,
            "repeat": trial.repeat + 1,
            "prompt": result.prompt,
        }

    def _row(self, result: Result) -> dict[str, Any]:
        measures = asdict(result.trial.measures)
        usage = measures.pop("usage")
        return {
            **self._place(result),
            "answer": result.run.answer,
            "error": result.run.error,
            **measures,
            **usage,
            "ladder": path_of(result.trial.ladder),
            "run_id": result.run.run_id,
        }


def _score(score: Score) -> dict[str, Any]:
    derived = ("success_rate", "fallback_rate", "cost_per_answer")
    return {
        **asdict(score),
        "contender": score.contender.name,
        **{name: getattr(score, name) for name in derived},
    }
