import csv
import io
import json

import pytest

from agent_lib.records.approval_history import ApprovalFilter
from agent_lib.records.approvals import Decision
from agent_lib.records.errors import AlreadyDecided, InvalidInput, NotFound
from tests.support.gated import Gated

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider)


@pytest.fixture
def ask(hookline, gated):
    agent = hookline.load(gated.target)
    return lambda text: hookline.ask(agent, text).approvals


def test_the_queue_is_filtered_and_paged_in_the_order_of_asking(hookline, ask):
    queue = [*ask("send Émile; wipe C:\\tmp; send 100%"), *ask("send 张伟"), *ask("consult x")]
    approvals = hookline.approvals
    assert list(approvals.pending()) == queue
    assert list(approvals.pending(limit=2, offset=2)) == queue[2:4]
    assert approvals.pending_names() == ([queue[0].agent], ["send", "wipe"])
    for where, expected in [
        (ApprovalFilter("éMILE send"), [0]),
        (ApprovalFilter("c:\\tmp"), [1]),
        (ApprovalFilter("%"), [2]),
        (ApprovalFilter("伟"), [3]),
        (ApprovalFilter(queue[4].thread_id), [4]),
        (ApprovalFilter(tool="send"), [0, 2, 3]),
        (ApprovalFilter(agent="another"), []),
    ]:
        assert list(approvals.pending(where)) == [queue[at] for at in expected]
        assert approvals.count(where) == len(expected)


def test_a_refusal_among_several_stops_no_other(hookline, gated, ask):
    a, question, b, c, unseen = (
        ask(text)[0] for text in ("send a", "consult q", "send b", "send c", "send unseen")
    )
    hookline.approvals.reject(b.id)
    ids = [a.id, question.id, b.id, "nothing", c.id, c.id]
    refusals = hookline.approvals.decide_each(ids, Decision("approve"))
    assert {id: type(error) for id, error in refusals.items()} == {
        question.id: InvalidInput,
        b.id: AlreadyDecided,
        "nothing": NotFound,
    }
    assert {hookline.runs.wait(each.run_id).status for each in (a, c)} == {"completed"}
    assert sorted(gated.ran) == ["send a", "send c"]
    assert hookline.approvals.pending() == (question, unseen)


def test_the_history_is_searched_and_exported(hookline, ask):
    approvals = hookline.approvals
    [a], [b], _ = ask("send a"), ask("wipe b"), ask("send undecided")
    approvals.decide_and_wait(a.id, Decision("edit", args={"to": "Zoë"}), by="ops")
    approvals.reject(b.id, "=SUM(A1) is too risky")

    def found(*search, **where):
        return [each.id for each in approvals.history(ApprovalFilter(*search, **where))]

    assert found() == [b.id, a.id]
    assert found("ZOË ops") == found(outcome="ran") == [a.id]
    assert found("risky") == found(decision="reject") == [b.id]
    assert [each.id for each in approvals.history(limit=1, offset=1)] == [a.id]

    rejected, edited = csv.DictReader(io.StringIO(approvals.history_csv().decode("utf-8-sig")))
    assert (rejected["message"], rejected["executed_args"]) == ("'=SUM(A1) is too risky", "")
    assert (edited["decided_by"], edited["decision"], edited["outcome"]) == ("ops", "edit", "ran")
    assert json.loads(edited["proposed_args"]) == {"to": "a"}
    assert json.loads(edited["executed_args"]) == {"to": "Zoë"}


def test_deleting_a_thread_keeps_who_decided_and_forgets_what(hookline, ask):
    first, second = ask("send Zanzibar; send Zanzibar")
    hookline.approvals.decide(first.id, Decision("reject", message="Zanzibar is far"), by="ops")
    hookline.threads.delete(first.thread_id)
    assert b"anzibar" not in hookline.approvals.history_csv()
    assert hookline.approvals.history(ApprovalFilter("zanzibar")) == ()
    assert [each.id for each in hookline.approvals.history(ApprovalFilter("ops"))] == [first.id]
    assert hookline.approvals.get(second.id).verdict.decision == "close"


def test_any_character_reaches_the_tool_as_it_was_shown(hookline, gated, ask):
    odd = "a\0b\u202e\U0001f600\\u0000"
    [approval] = ask(f"send {odd}")
    assert approval.args == {"to": odd}
    hookline.approvals.edit(approval.id, {"to": odd * 2})
    assert gated.ran == [f"send {odd * 2}"]


@pytest.mark.parametrize("typed", ["sk-0123456789abcdef", "half \ud83d"])
def test_an_edit_that_cannot_be_stored_as_typed_is_refused(hookline, ask, monkeypatch, typed):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    [approval] = ask("send a")
    with pytest.raises(InvalidInput, match="would not arrive as typed"):
        hookline.approvals.edit(approval.id, {"to": typed})
    assert hookline.approvals.pending() == (approval,)
