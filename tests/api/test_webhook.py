import json
import logging
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_lib import Hookline
from agent_lib.api import webhook
from tests.support.gated import Gated


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.server.status is None:
            self.rfile.read()  # Until the sender gives up.
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status = queue.Queue(), 204
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/hooks/very-secret"
        monkeypatch.setenv("HOOKLINE_APPROVALS__WEBHOOK", url)
        yield server
        server.shutdown()


@pytest.fixture
def gated(tmp_path, provider):
    return Gated(tmp_path, provider)


@pytest.mark.both_databases
def test_each_approval_is_announced_once_without_its_arguments(receiver, gated, db, caplog):
    caplog.set_level(logging.DEBUG)
    with Hookline(db=db) as hookline:
        run = hookline.ask(hookline.load(gated.target), "send Zanzibar; wipe Zanzibar")
    with Hookline(db=db) as another:
        for chore in another._services.chores:
            chore()
    bodies = list(receiver.bodies.queue)
    assert [(body["approval"]["id"], body["approval"]["tool"]) for body in bodies] == [
        (each.id, each.tool) for each in run.approvals
    ]
    assert "Zanzibar" not in json.dumps(bodies)
    assert "very-secret" not in caplog.text


def test_arguments_are_sent_on_request(receiver, gated, db, monkeypatch):
    monkeypatch.setenv("HOOKLINE_APPROVALS__WEBHOOK_ARGUMENTS", "true")
    with Hookline(db=db) as hookline:
        hookline.ask(hookline.load(gated.target), "send a")
    assert receiver.bodies.get_nowait()["approval"]["args"] == {"to": "a"}


def test_upkeep_announces_what_no_process_did(hookline, receiver, gated, db):
    [approval] = hookline.ask(hookline.load(gated.target), "send a").approvals
    with Hookline(db=db) as announcing:
        announcing.start_upkeep()
        assert receiver.bodies.get(timeout=60)["approval"]["id"] == approval.id


@pytest.mark.parametrize(
    ("status", "fault"), [(500, "it answered 500"), (307, "it answered 307"), (None, "Timeout")]
)
def test_a_failing_receiver_costs_only_a_warning(
    receiver, gated, db, caplog, monkeypatch, status, fault
):
    receiver.status = status
    if status is None:
        monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    caplog.set_level(logging.DEBUG)
    with Hookline(db=db) as hookline:
        run = hookline.ask(hookline.load(gated.target), "send a")
    with Hookline(db=db) as hookline:
        hookline.load(gated.target)
        assert hookline.approvals.approve(run.approvals[0].id).status == "completed"
    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert fault in warning.getMessage()
    assert "very-secret" not in caplog.text
