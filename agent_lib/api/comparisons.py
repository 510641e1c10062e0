"""Comparing models, fallback chains and variants of an agent."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from agent_lib.api.attachments import check_attachments, earlier_blocks
from agent_lib.api.runs import DEFAULT_AGENT, Runs
from agent_lib.api.section import Section
from agent_lib.api.services import Services
from agent_lib.records.comparisons import (
    FEWEST_CONTENDERS,
    MOST_AT_ONCE,
    MOST_CONTENDERS,
    MOST_REPEATS,
    Choices,
    Comparison,
    Draft,
    Measures,
    Plan,
    Score,
    Trial,
    check_range,
)
from agent_lib.records.errors import InvalidInput, StorageError
from agent_lib.runs.comparison.prompt_files import read_prompts
from agent_lib.runs.comparison.report import Report, Result
from agent_lib.runs.comparison.scores import score
from agent_lib.runs.live import TICK_SECONDS
from agent_lib.storage import comparisons, runs, threads
from agent_lib.storage.unpacking import Reader

if TYPE_CHECKING:
    from agent_lib.agents.agent import Agent
    from agent_lib.runs.comparison.lineup import Lineup
    from agent_lib.runs.comparison.race import Race
    from agent_lib.runs.comparison.source import Source

ABANDONED = "The process that ran this comparison ended before it did. The finished runs are kept."


class Comparisons(Section):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._races: dict[str, Race] = {}
        self._lock = threading.Lock()
        services.closers.append(self._close)

    def read_prompts(
        self, data: bytes, name: str, *, column: str | None = None, encoding: str | None = None
    ) -> tuple[str, ...]:
        """The prompts in a CSV, JSON Lines or text file. `name` is the file's."""
        limit = self._services.settings.limits.comparison_prompts
        return read_prompts(data, name, limit, column, encoding)

    def choices(self, agent: str) -> Choices:
        from agent_lib.runs.comparison.lineup import choices_for

        registry = self._services.registry
        return choices_for(registry.get(agent), registry)

    def check(self, plan: Plan) -> None:
        """Refuse what can be told to be wrong before the wait for an agent to load."""
        check_range(
            "The number of contenders", len(plan.contenders), FEWEST_CONTENDERS, MOST_CONTENDERS
        )
        for at, contender in enumerate(plan.contenders):
            if contender in plan.contenders[:at]:
                raise InvalidInput(
                    f"Two contenders are the same: {contender.label}. Change one, or use repeats."
                )
        check_range("The number of repeats", plan.repeats, 1, MOST_REPEATS)
        check_range("The number of runs at once", plan.at_once, 1, MOST_AT_ONCE)
        if isinstance(plan.prompts, str) or bool(plan.prompts) == bool(plan.source_run_id):
            raise InvalidInput("A comparison takes either a list of prompts or a past turn.")
        limit = self._services.settings.limits.comparison_prompts
        if len(plan.prompts) > limit:
            raise InvalidInput(
                f"There are {len(plan.prompts):,} prompts, and the limit is {limit:,} "
                "(limits.comparison_prompts)."
            )
        check_message = Runs(self._services).check_message
        for number, prompt in enumerate(plan.prompts, 1):
            try:
                check_message(prompt, None)
            except InvalidInput as error:
                raise InvalidInput(f"Prompt {number:,}: {error}") from None

    def preview(self, agent: "Agent | str | None", plan: Plan) -> "Lineup":
        """Build the contenders and run nothing. It refuses all that `start` would."""
        return self._prepare(agent, plan)[1]

    def read_only_tools(self) -> tuple[str, ...]:
        """The listed tools that really run. None do for a member, since nobody approves them."""
        trusted = self._person is None or self._person.is_at_least("approver")
        return self._services.settings.read_only_tools if trusted else ()

    def start(self, agent: "Agent | str | None", plan: Plan) -> Comparison:
        """Return while it goes on. `agent` may be None for a past turn's own."""
        plan, lineup, source = self._prepare(agent, plan)
        from agent_lib.runs.comparison.race import Race

        services = self._services
        read_only = self.read_only_tools()
        race = Race(self._db, services.executor, plan, lineup, source, read_only, self._maker)
        with self._lock:
            race.start(services.owner.announce(), self._forget)
            self._races[race.id] = race
        return self.get(race.id)

    def run(self, agent: "Agent | str | None", plan: Plan) -> Report:
        return self.report(self.wait(self.start(agent, plan).id).id)

    def get(self, comparison_id: str) -> Comparison:
        self._recover()
        with self._db.read() as connection:
            return comparisons.get(connection, comparison_id)

    def recent(self, limit: int | None = 50) -> list[Comparison]:
        self._recover()
        with self._db.read() as connection:
            return comparisons.recent(connection, limit, self._only)

    def wait(self, comparison_id: str, seconds: float | None = None) -> Comparison:
        """The comparison once it has ended, or after `seconds`."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            if race := self._races.get(comparison_id):
                race.ended.wait(seconds)
            comparison = self.get(comparison_id)
            if comparison.status != "running" or (deadline and time.monotonic() >= deadline):
                return comparison
            time.sleep(TICK_SECONDS)

    def stop(self, comparison_id: str) -> Comparison:
        """Stop it in whichever process it is, and wait for that. Finished runs are kept."""
        if race := self._races.get(comparison_id):
            race.stop()
        with self._db.write() as connection:
            comparisons.change_running(connection, comparison_id, stop_requested=True)
        return self.wait(comparison_id)

    def delete(self, comparison_id: str) -> None:
        """Remove a comparison with its runs and their traces."""
        self.stop(comparison_id)
        with self._db.write() as connection:
            threads.remove(connection, comparison_id, self._by())
        self._db.erase()

    def drafts(self, comparison_id: str) -> list[Draft]:
        """One run of each contender to watch, if the comparison runs in this process."""
        race = self._races.get(comparison_id)
        return race.drafts() if race else []

    def scores(self, comparison_id: str) -> list[Score]:
        measured: dict[int, list[Measures]] = defaultdict(list)
        with self._db.read() as connection:
            contenders = comparisons.get(connection, comparison_id).contenders
            for contender, measures in comparisons.measures_of(connection, comparison_id):
                measured[contender].append(measures)
        return [score(contender, measured[at]) for at, contender in enumerate(contenders)]

    def prompts(self, comparison_id: str) -> list[tuple[int, str, bool]]:
        """The number and start of each prompt that has run, and whether it met a failure."""
        with self._db.read() as connection:
            return comparisons.prompts_of(connection, comparison_id)

    def trials(self, comparison_id: str, prompts: Sequence[int] | None = None) -> list[Trial]:
        """The finished runs, by prompt, repeat and contender."""
        with self._db.read() as connection:
            return comparisons.trials_of(connection, comparison_id, prompts)

    def report(self, comparison_id: str) -> Report:
        comparison, results = self.get(comparison_id), []
        with self._db.read() as connection:
            rows = {row.id: row for row in comparisons.runs_of(connection, comparison_id)}
            for trial in comparisons.trials_of(connection, comparison_id):
                row = rows[trial.run_id]
                reader = Reader(connection, row.thread_id)
                asked = runs.transcript_of(row, reader)[0].text
                results.append(Result(trial, runs.records_of(connection, [row], reader)[0], asked))
        return Report(comparison, self.scores(comparison_id), results)

    def _prepare(
        self, agent: "Agent | str | None", plan: Plan
    ) -> "tuple[Plan, Lineup, Source | None]":
        self.check(plan)
        from agent_lib.runs.comparison.lineup import line_up
        from agent_lib.runs.comparison.source import source_of
        from agent_lib.runs.opening import check_inputs

        registry, source = self._services.registry, None
        if plan.source_run_id:
            with self._db.read() as connection:
                source = source_of(connection, plan.source_run_id)
        if agent is None or isinstance(agent, str):
            agent = registry.get(agent or (source.row.agent if source else DEFAULT_AGENT))
        if source and source.row.origin != "recorded" and source.row.agent != agent.name:
            raise InvalidInput(
                f"Run {source.row.id} is a turn of agent {source.row.agent}, not {agent.name}."
            )
        if plan.context is None:
            given = source.row.context if source else None
            plan = replace(plan, context=agent.context if given is None else given)
        if source and plan.state is None:
            plan = replace(plan, state=source.row.state)
        lineup = line_up(agent, plan, registry, self.read_only_tools())
        for each in lineup.agents:
            check_inputs(each, plan.context, plan.state)
        if source:
            blocks = [block for block in source.content if isinstance(block, dict)]
            with self._db.read() as connection:
                earlier = earlier_blocks(connection, source.row.parent_run_id, None)
            for each, contender in zip(lineup.agents, plan.contenders, strict=True):
                check_attachments(each, blocks, earlier, fallbacks=len(contender.models) > 1)
        return plan, lineup, source

    def _forget(self, comparison_id: str) -> None:
        with self._lock:
            del self._races[comparison_id]

    def _recover(self) -> None:
        """End the comparisons that are marked as running and that no process runs."""
        owner = self._services.owner
        with self._lock:
            with self._db.read() as connection:
                others = [r for r in comparisons.running(connection) if r.id not in self._races]
            dead = [r.id for r in others if r.owner == owner.id or not owner.is_alive(r.owner)]
        for comparison_id in dead:
            with suppress(StorageError), self._db.write() as connection:
                ending = {"status": "failed", "error": ABANDONED, "ended_at": time.time()}
                comparisons.change_running(connection, comparison_id, **ending)

    def _close(self) -> None:
        races = list(self._races.values())
        for race in races:
            race.stop()
        for race in races:
            race.ended.wait()
