import pytest

from agent_lib import instrument
from agent_lib.records.comparisons import Contender, Plan


@pytest.fixture(autouse=True)
def _instrumented():
    instrument()


@pytest.fixture
def compare(hookline):
    """Gives the report of a comparison, made one run at a time."""
    pair = Contender(), Contender(("demo-backup",))

    def run(graph, *prompts, contenders=pair, opened=hookline, **options):
        prompts = prompts or (() if "source_run_id" in options else ("Say hello",))
        plan = Plan(contenders, prompts, **{"at_once": 1, **options})
        report = opened.comparisons.run(opened.load(graph), plan)
        assert (report.comparison.status, report.comparison.error) == ("completed", None)
        return report

    return run
