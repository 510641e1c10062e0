"""Workers in processes of their own, and a crowd of conversations that goes through them."""

import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent_lib.records.approvals import Decision
from agent_lib.records.errors import AlreadyDecided, Disconnected, ThreadBusy
from tests.support.dashboard import HOOKLINE
from tests.support.environment import clean_environment


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value


class Workers(ExitStack):
    def __init__(self, url, target, cwd="."):
        super().__init__()
        self._command = [HOOKLINE, "worker", "--db", url, "--agent", target]
        self._cwd = cwd
        self._log = self.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def start(self):
        environment = clean_environment() | {"HOOKLINE_WORKERS": "true"}
        process = subprocess.Popen(
            self._command, cwd=self._cwd, env=environment, stdout=self._log, stderr=self._log
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process


@dataclass
class Conversation:
    """Someone who sends letters through the gated agent, and presses Continue when told to."""

    name: str
    acknowledged: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    interruptions: int = 0

    def hold(self, sender, approver, agent, turns):
        for turn in range(turns):
            began, text = time.monotonic(), f"send {self.name}-{turn}"
            run = eventually(lambda text=text: self._send(sender, agent, text))
            self.acknowledged.append(text)
            while (run := sender.runs.wait(run.run_id)).status != "completed":
                with suppress(Disconnected, AlreadyDecided):
                    if run.status == "paused":
                        approver.approvals.decide(run.approvals[0].id, Decision("approve"))
                        continue
                    self.interruptions += 1
                    if not sender.runs.can_resume(run.run_id):
                        break
                    sender.runs.resume(run.run_id)
            self.seconds.append(time.monotonic() - began)

    def _send(self, sender, agent, text):
        try:
            return sender.runs.start(agent, text, thread_id=self.name)
        except Disconnected:
            return None
        except ThreadBusy:  # The first try was stored, but its answer was lost.
            return sender.threads.turns(self.name, limit=1)[0].run
