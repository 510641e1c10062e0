"""Usage added up over many runs."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from agent_lib.records.usage import Usage

Subject = Literal["agent", "model", "tool", "middleware"]
CallerKind = Literal["agent", "middleware", "tool", "unknown"]
Grain = Literal["hour", "day", "month"]

MISSING_TOKENS_FIX = (
    "Pass stream_usage=True to ChatOpenAI: with a base_url of its own it does not ask for the "
    "usage of a streamed reply. Some providers never report it."
)
MISSING_PRICE_FIX = (
    "Give the model a price, in dollars for a million tokens: price = { input = 0.4, output = "
    "1.2 } in its [models.NAME] table of hookline.toml, or metadata={'hookline_price': "
    "{'input': 0.4, 'output': 1.2}} on a model in your own code."
)


@dataclass(frozen=True)
class Figures:
    count: int
    """Runs, model attempts, tool calls or hook firings."""
    errors: int
    fallbacks: int
    """Runs that fell back, attempts that were fallen back from, or firings that fell back."""
    changes: int
    """Firings that changed something."""
    model_calls: int
    """The model attempts behind `usage`."""
    scripted: int
    """How many of them a scripted model answered."""
    usage: Usage
    seconds: float
    p50: float | None
    """Seconds, to within 5%, of those that succeeded."""
    p95: float | None
    p99: float | None

    @property
    def error_rate(self) -> float | None:
        return self.errors / self.count if self.count else None

    @property
    def fallback_rate(self) -> float | None:
        return self.fallbacks / self.count if self.count else None


@dataclass(frozen=True)
class Caller:
    """Whoever made a model call: an agent for its answer, a middleware or a tool."""

    kind: CallerKind
    name: str
    subagent: str | None = None


@dataclass(frozen=True)
class Period:
    start: datetime
    """In this machine's time zone."""
    runs: Figures
    models: dict[str, Figures]


@dataclass(frozen=True)
class UsageReport:
    total: Figures
    first: date | None
    """The first day that has a run."""
    last: date | None
    grain: Grain
    periods: tuple[Period, ...]
    """Those that have runs, oldest first."""
    by: dict[Subject, dict[str, Figures]]
    callers: dict[Caller, Figures]
    """Every model attempt is under exactly one."""
