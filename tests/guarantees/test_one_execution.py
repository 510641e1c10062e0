from contextlib import ExitStack

import pytest

from agent_lib.records.approvals import Decision
from agent_lib.records.errors import AlreadyDecided
from tests.guarantees.processes import CONTEXT, Process, decider
from tests.support.gated import MODES, Gated

PROCESSES, ROUNDS = 8, 50


@pytest.mark.both_databases
@pytest.mark.parametrize("mode", MODES)
def test_eight_processes_decide_and_the_tool_runs_once(hookline, db, provider, tmp_path, mode):
    gated = Gated(tmp_path, provider, mode)
    agent = hookline.load(gated.target)
    barrier = CONTEXT.Barrier(PROCESSES)
    # Each edit is different, so the execution shows whose decision it was.
    decisions = [
        Decision("edit", args={"to": f"p{n}"}) if n % 2 else Decision("approve")
        for n in range(PROCESSES)
    ]
    expected = []
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Process(decider, db, gated.target, f"p{n}", barrier))
            for n in range(PROCESSES)
        ]
        for round_ in range(ROUNDS if db.endswith(".db") else ROUNDS // 5):
            [approval] = hookline.ask(agent, f"send {round_}").approvals
            for worker, decision in zip(workers, decisions, strict=True):
                worker.send((approval.id, decision))
            results = [worker.receive() for worker in workers]

            [winner] = [n for n, it in enumerate(results) if not isinstance(it, AlreadyDecided)]
            assert results.pop(winner).status == "completed"
            assert all(f"by p{winner} " in str(error) for error in results)
            expected.append(f"send p{winner}" if winner % 2 else f"send {round_}")
            assert gated.ran == expected
    assert provider.refusals == []


@pytest.mark.both_databases
@pytest.mark.parametrize("mode", MODES)
def test_a_batch_decided_by_several_processes_resumes_once(hookline, db, provider, tmp_path, mode):
    gated = Gated(tmp_path, provider, mode)
    agent = hookline.load(gated.target)
    barrier = CONTEXT.Barrier(3)
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Process(decider, db, gated.target, n, barrier)) for n in "abc"
        ]
        for round_ in range(1, 6):
            run = hookline.ask(agent, "send a; send b; send c")
            for worker, approval in zip(workers, run.approvals, strict=True):
                worker.send((approval.id, Decision("approve")))
            assert "completed" in [worker.receive().status for worker in workers]
            assert sorted(gated.ran) == sorted(["send a", "send b", "send c"] * round_)
