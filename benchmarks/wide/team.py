"""Fifty conversations with approvals, through two workers on Postgres with fsync on."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import quantiles

import psutil

from agent_lib import Hookline
from benchmarks import costs
from benchmarks.results import Result, duration
from benchmarks.wide import write_lock
from tests.support.gated import Gated
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.team import Conversation, Workers, eventually

_PEOPLE = 50
_BUSY = 0.85


class _Team:
    def __init__(self, stack: ExitStack) -> None:
        self.seconds = 0.0
        """How long the last `talk` took."""
        self.postgres = stack.enter_context(closing(Postgres(durable=True)))
        write_lock.count_statements(self.postgres)
        db = self.postgres.new_database()
        self.gated = Gated(Path.cwd(), stack.enter_context(Provider()))
        os.environ["HOOKLINE_WORKERS"] = "true"
        self.dashboards = [stack.enter_context(Hookline(db=db)) for _ in range(2)]
        self.agent, _ = (each.load(self.gated.target).name for each in self.dashboards)
        workers = stack.enter_context(Workers(db, self.gated.target))
        self.workers = [workers.start() for _ in range(2)]
        eventually(lambda: self.dashboards[0].runs.workers() == 2)

    def talk(self, what: str, turns: int, meanwhile: Callable[[], None] = lambda: None) -> Result:
        """Each person sends through one dashboard and approves through the other."""
        (one, two), before = self.dashboards, len(self.gated.ran)
        people = [Conversation(f"c{before}-{number}") for number in range(_PEOPLE)]
        began = time.perf_counter()
        with ThreadPoolExecutor(_PEOPLE) as pool:
            held = [
                pool.submit(person.hold, *((one, two) if at % 2 else (two, one)), self.agent, turns)
                for at, person in enumerate(people)
            ]
            meanwhile()
            for conversation in held:
                conversation.result()
        self.seconds = time.perf_counter() - began
        return self._judged(what, people, self.gated.ran[before:])

    def cpu(self) -> Counter[str]:
        folder = Path(self.postgres.execute("SHOW data_directory")[0][0])
        postmaster = int((folder / "postmaster.pid").read_text().split()[0])
        machine = psutil.cpu_times()
        return Counter(
            {
                "workers": sum(costs.cpu_seconds(worker.pid) for worker in self.workers),
                "dashboards and model server": time.process_time(),
                "Postgres": costs.cpu_seconds(postmaster),
                "the whole machine": machine.user + machine.system + machine.nice,
            }
        )

    def _judged(self, what: str, people: list[Conversation], ran: list[str]) -> Result:
        lost = 0
        for person in people:
            messages = self.dashboards[0].threads.messages(person.name)
            lost += [each.text for each in messages if each.role == "user"] != person.acknowledged
        twice = len(ran) - len(set(ran))
        taken = [seconds for person in people for seconds in person.seconds]
        cuts = quantiles(taken, n=20)
        interrupted = sum(person.interruptions for person in people)
        return Result(
            what,
            "no message lost, no tool run twice",
            f"{len(taken) / self.seconds:.1f} turns a second; median {duration(cuts[9])}, "
            f"95th percentile {duration(cuts[18])}, slowest {duration(max(taken))}. "
            f"{len(taken)} turns, {interrupted} interrupted, {len(ran)} tools run, {twice} twice, "
            f"{lost} threads with a message lost",
            not (lost or twice) and len(ran) >= len(taken) - interrupted,
            {"seconds": taken},
        )


def measure(quick: bool) -> Iterator[Result]:
    turns = 2 if quick else 4
    with ExitStack() as stack:
        team = _Team(stack)
        team.talk("Warming up", 1)
        before = team.cpu()
        with write_lock.watched(team.postgres) as lock:
            calm = team.talk(f"{_PEOPLE} conversations with approvals, two workers", turns)
        yield calm
        yield _limit(lock, team.cpu() - before, team.seconds, _PEOPLE * turns)

        def disturb() -> None:
            eventually(lambda: len(team.gated.ran) > done + _PEOPLE * turns // 5)
            team.workers[0].kill()
            eventually(lambda: len(team.gated.ran) > done + _PEOPLE * turns * 2 // 5)
            team.postgres.control("restart")

        done = len(team.gated.ran)
        yield team.talk("The same, with a worker killed and Postgres restarted", turns, disturb)


def _limit(lock: write_lock.LockUse, cpu: Counter[str], seconds: float, turns: int) -> Result:
    cores = psutil.cpu_count() or 1
    shares = {"CPU": cpu["the whole machine"] / seconds / cores, "the write lock": lock.held}
    full = " and ".join(name for name, share in shares.items() if share >= _BUSY)
    used = ", ".join(f"{name} {spent / seconds:.2f}" for name, spent in cpu.items())
    return Result(
        "What limits that",
        "",
        f"At least {_BUSY:.0%} busy: {full or 'neither CPU nor the lock'}. Cores in use, of "
        f"{cores}: {used}. The write lock is held {lock.held:.0%} of the time: "
        f"{lock.writes / turns:.1f} writes a turn, each holding it for "
        f"{duration(lock.held * seconds / lock.writes)} after waiting "
        f"{duration(lock.seconds_waited / lock.writes)}. "
        f"{lock.connections_opened} connections were opened",
        None,
        {"lock": vars(lock), "cpu_seconds": dict(cpu), "seconds": seconds},
    )
