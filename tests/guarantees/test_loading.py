"""A run that ends while it is still being loaded keeps all that was stored of it."""

import threading
from unittest import mock

import pytest

from agent_lib.records.approvals import Decision
from agent_lib.records.errors import Disconnected
from agent_lib.runs import loading
from tests.support.gated import Gated

pytestmark = pytest.mark.both_databases


def said(hookline):
    return [(message.role, message.text) for message in hookline.threads.messages("t")]


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider)


@pytest.mark.parametrize("step", ["traces.next_part", "approvals.last_pause"])
def test_the_connection_drops_while_an_approved_run_loads(hookline, gated, step):
    paused = hookline.ask(hookline.load(gated.target), "note a > send b", thread_id="t")
    before = said(hookline)
    with mock.patch(f"agent_lib.storage.{step}", side_effect=Disconnected("It dropped.")):
        failed = hookline.approvals.approve(paused.approvals[0].id)
    assert (failed.status, failed.failure) == ("failed", "storage")
    assert said(hookline)[: len(before)] == before

    hookline.runs.resume(failed.run_id)
    assert hookline.runs.wait(failed.run_id).status == "completed"
    assert said(hookline)[: len(before) + 1] == [*before, ("tool", "sent to b")]
    assert len(gated.ran) == 2


def test_stop_while_an_approved_run_loads(hookline, gated):
    paused = hookline.ask(hookline.load(gated.target), "note a > send b", thread_id="t")
    before, stopped = said(hookline), threading.Event()
    with mock.patch.object(loading, "from_storage", side_effect=lambda *_: stopped.wait(60)):
        hookline.approvals.decide(paused.approvals[0].id, Decision("approve"))
        try:
            assert hookline.runs.stop(paused.run_id).status == "stopped"
        finally:
            stopped.set()
    assert said(hookline)[: len(before)] == before
    assert len(gated.ran) == 1
