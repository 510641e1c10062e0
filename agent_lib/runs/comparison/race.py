"""One comparison in progress: it feeds its runs to the executor, a few at a time."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import product
from typing import Any

from agent_lib.agents.variants import is_scripted
from agent_lib.records.comparisons import Comparison, Draft, Plan, Trial
from agent_lib.records.errors import HooklineError, StorageError
from agent_lib.records.runs import Trace
from agent_lib.records.wording import excerpt
from agent_lib.runs.comparison.faults import Injector
from agent_lib.runs.comparison.guards import ContenderGuards
from agent_lib.runs.comparison.intercepts import intercept
from agent_lib.runs.comparison.ladder import ladder_of, measure
from agent_lib.runs.comparison.lineup import Lineup
from agent_lib.runs.comparison.models import models_in
from agent_lib.runs.comparison.source import Source
from agent_lib.runs.comparison.tools import RecordedResults
from agent_lib.runs.execution import Execution
from agent_lib.runs.executor import Executor
from agent_lib.runs.opening import Request, new_id
from agent_lib.storage import comparisons, runs, traces
from agent_lib.storage.database import Database
from agent_lib.tracing.recorder import describe
from agent_lib.tracing.redaction import scrubber_for

_WATCH_SECONDS = 0.5

Place = tuple[int, int, int]
"""A run's prompt, repeat and contender."""


class Race:
    def __init__(
        self,
        db: Database,
        executor: Executor,
        plan: Plan,
        lineup: Lineup,
        source: Source | None,
        read_only: Sequence[str],
        person: str,
    ) -> None:
        self.id = new_id()
        self.ended = threading.Event()
        self._db, self._executor, self._person = db, executor, person
        self._plan, self._lineup, self._source, self._read_only = plan, lineup, source, read_only
        self._contents: Sequence[Any] = [source.content] if source else plan.prompts
        self._places = _in_turn(len(self._contents), plan.repeats, len(lineup.agents))
        self._going: dict[Place, Execution] = {}
        self._latest: dict[int, tuple[Place, Execution]] = {}
        self._met: set[str] = set()
        self._stopping = False
        self._error: str | None = None
        self._lock = threading.Lock()

    def start(self, owner: str, on_end: Callable[[str], object]) -> None:
        plan, lineup, source = self._plan, self._lineup, self._source
        intercept(lineup.agents)
        _warm_up(lineup)
        comparison = Comparison(
            id=self.id,
            title=source.row.prompt if source else excerpt(self._scrubbed(plan.prompts[0]), 200),
            agent=lineup.agents[0].name,
            status="running",
            error=None,
            created_at=time.time(),
            ended_at=None,
            runs=plan.runs,
            done=0,
            source_run_id=plan.source_run_id,
            prompts=len(self._contents),
            repeats=plan.repeats,
            seed=plan.seed,
            emulator=plan.emulator,
            scripted=lineup.scripted,
            contenders=plan.contenders,
            chains=lineup.chains,
            faults=lineup.faults,
        )
        with self._db.write() as connection:
            source_thread_id = source.row.thread_id if source else None
            comparisons.add(connection, comparison, owner, source_thread_id, self._person)
        _spawn(self._supervise, on_end)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            going = list(self._going.values())
        for execution in going:
            self._executor.stop(execution.row.id)

    def drafts(self) -> list[Draft]:
        """Each contender's oldest run in progress, or else its latest."""
        with self._lock:
            going = {place[2]: (place, self._going[place]) for place in sorted(self._going)[::-1]}
            shown = self._latest | going
        return [
            Draft(
                contender,
                place[0],
                execution.row.id,
                execution.packer.scrubber.text("".join(execution.transcript.draft)),
            )
            for contender, (place, execution) in sorted(shown.items())
        ]

    def _scrubbed(self, text: str) -> str:
        for agent in self._lineup.agents:
            scrubber = scrubber_for(agent.graph, agent.blueprints)
            scrubber.learn({"type": "human", "content": text})
            text = scrubber.error(text)
        return text

    def _supervise(self, on_end: Callable[[str], object]) -> None:
        workers = [_spawn(self._work) for _ in range(min(self._plan.at_once, self._plan.runs))]
        for worker in workers:
            while worker.is_alive():
                worker.join(_WATCH_SECONDS)
                with suppress(StorageError):
                    self._heed_others()
        unused = {
            fault.model: None for fault in self._lineup.faults if fault.model not in self._met
        }
        # If this cannot be stored, the next reader finds a comparison that nobody runs.
        with suppress(StorageError), self._db.write() as connection:
            comparisons.change_running(
                connection,
                self.id,
                status="failed" if self._error else "stopped" if self._stopping else "completed",
                error=self._error,
                ended_at=time.time(),
                unused_faults=list(unused),
            )
        on_end(self.id)
        self.ended.set()

    def _heed_others(self) -> None:
        """Another process may have stopped the comparison, or deleted it."""
        with self._db.read() as connection:
            wanted = [row.id for row in comparisons.running(connection) if not row.stop_requested]
        if self.id not in wanted:
            self.stop()

    def _work(self) -> None:
        while True:
            with self._lock:
                place = None if self._stopping else next(self._places, None)
            if place is None:
                return
            try:
                self._run(place)
            except Exception as error:
                # An agent's own errors end in its run. This is the database's, and would recur.
                text = str(error) if isinstance(error, HooklineError) else describe(error)
                self._error = self._error or self._scrubbed(text)
                self.stop()
            finally:
                with self._lock:
                    self._going.pop(place, None)

    def _run(self, place: Place) -> None:
        prompt, repeat, contender = place
        plan, lineup = self._plan, self._lineup
        injector = Injector(lineup.faults, f"{plan.seed}/{prompt}/{repeat}")
        recorded = RecordedResults(self._source.spans if self._source else ())
        made: list[Execution] = []

        def guards(execution: Execution) -> ContenderGuards:
            made.append(execution)
            return ContenderGuards(execution, injector, recorded, self._read_only, lineup.emulator)

        request = Request(
            _copied(self._contents[prompt]),
            new_id(),
            _copied(plan.context),
            _copied(plan.state),
            instead_of=plan.source_run_id,
            origin="comparison",
            source_thread_id=self.id,
            person=self._person,
        )
        run_id = self._executor.start(lineup.agents[contender], request, guards)
        with self._lock:
            self._going[place] = made[0]
            self._latest[contender] = place, made[0]
        if self._stopping:
            self._executor.stop(run_id)
        self._executor.wait(run_id)
        self._met |= injector.met
        with self._db.read() as connection:
            row = runs.row_of(connection, run_id)
            trace = Trace(runs.records_of(connection, [row])[0], traces.spans_of(connection, row))
        ladder = tuple(ladder_of(trace.spans))
        trial = Trial(contender, prompt, repeat, run_id, measure(trace, ladder), ladder)
        with self._db.write() as connection:
            comparisons.add_trial(connection, self.id, trial)


def _warm_up(lineup: Lineup) -> None:
    """Do now what the first run would be timed on. No request is made."""
    models = [each for agent in lineup.agents for each in models_in(agent)]
    if not all(map(is_scripted, models)):
        import_module("genai_prices.data")
    for model, name in product(models, ("_client", "_async_client")):
        # Anthropic's clients are built on first use. One that cannot be fails its own run.
        with suppress(Exception):
            getattr(model, name)


def _in_turn(prompts: int, repeats: int, contenders: int) -> Iterator[Place]:
    """Contenders take turns to start first, so that none is always the one to meet a cold cache."""
    for turn, (prompt, repeat) in enumerate(product(range(prompts), range(repeats))):
        for place in range(contenders):
            yield prompt, repeat, (turn + place) % contenders


def _copied(value: Any) -> Any:
    """Hooks may edit dicts and lists in place. Other objects, such as connections, are shared."""
    if type(value) is dict:
        return {name: _copied(item) for name, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def _spawn(work: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="hookline-compare", daemon=True)
    thread.start()
    return thread
