"""Other processes on the same database. They fork from one that has already imported LangChain."""

import itertools
import multiprocessing
import threading
from contextlib import contextmanager

from agent_lib import Hookline
from agent_lib.records.approvals import Decision
from agent_lib.records.errors import HooklineError
from agent_lib.storage.database import Database

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        __name__,
        "agent_lib.agents.registry",
        "agent_lib.runs.executor",
        "langchain_openai",
        "openai.resources",
    ]
)
PATIENCE = 120


class Process:
    """Runs `work(pipe, *args)`, and is killed at the end of the `with` block."""

    def __init__(self, work, *args):
        self._pipe, theirs = CONTEXT.Pipe()
        self._process = CONTEXT.Process(target=work, args=(theirs, *args), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()

    def send(self, value):
        self._pipe.send(value)

    def receive(self):
        assert self._pipe.poll(PATIENCE), "The process said nothing."
        return self._pipe.recv()


def decider(pipe, db, target, name, barrier):
    with Hookline(db=db) as hookline:
        hookline.load(target)
        while True:
            approval_id, decision = pipe.recv()
            barrier.wait(PATIENCE)
            try:
                pipe.send(hookline.approvals.decide_and_wait(approval_id, decision, by=name))
            except HooklineError as error:
                pipe.send(error)


def asker(pipe, db, target, text, hold_at=None, thread_id="t"):
    """Sends a message, approves all that comes up, and reports each acknowledgement.

    `hold_at` is a place that the agent reaches, or the number of a commit that is about to be
    made. There it reports ("held", place), and stays until it is sent something.
    """
    sending, commits = threading.Lock(), itertools.count(1)

    def tell(*report):
        with sending:
            pipe.send(report)

    def hold(place):
        if place == hold_at:
            tell("held", place)
            pipe.recv()

    write = Database.write

    @contextmanager
    def held_write(database):
        with write(database) as connection:
            yield connection
            hold(next(commits))

    with Hookline(db=db) as hookline:
        agent = hookline.load(target)
        watchers.append(hold)
        Database.write = held_write
        run = hookline.runs.start(agent, text, thread_id=thread_id)
        tell("message", run.run_id)
        while (run := hookline.runs.wait(run.run_id)).approvals:
            approval = run.approvals[0]
            is_question = approval.kind == "question"
            decision = Decision("respond", message="yes") if is_question else Decision("approve")
            hookline.approvals.decide(approval.id, decision)
            tell("decision", approval.id)
        tell("ended", run.status)


watchers = []
"""Functions that an agent calls with each place that it reaches."""


def reach(place):
    for watcher in watchers:
        watcher(place)
