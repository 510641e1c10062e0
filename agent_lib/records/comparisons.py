"""What a comparison is asked to run, and what came of it."""

from dataclasses import dataclass
from typing import Any, Literal

from agent_lib.records import formats
from agent_lib.records.errors import InvalidInput
from agent_lib.records.usage import Usage

FEWEST_CONTENDERS, MOST_CONTENDERS = 2, 6
MOST_REPEATS = 100
MOST_AT_ONCE = 32
MOST_RETRIES = 20
LONGEST_WAIT = 600.0

FaultKind = Literal["429", "500", "401", "timeout", "latency", "drop", "early-end", "overflow"]
FAULTS: dict[FaultKind, str] = {
    "429": "429 rate limit",
    "500": "500 server error",
    "401": "401 bad key",
    "timeout": "timeout",
    "latency": "added latency",
    "drop": "dropped connection",
    "early-end": "stream that ends early",
    "overflow": "context overflow",
}
TIMED: tuple[FaultKind, ...] = ("timeout", "latency")

ComparisonStatus = Literal["running", "completed", "stopped", "failed"]
TrialOutcome = Literal["answered", "cut off", "error as answer", "failed", "stopped"]
"""`cut off` and `error as answer` are completed runs whose answer is not one."""
ToolSource = Literal["ran", "recorded", "not executed", "emulated"]

# The names of the guard spans that a comparison leaves.
INJECTED = "Injected fault"
CLIENT_RETRY = "Client retry"
TOOL_GUARDS: dict[ToolSource, str] = {
    "recorded": "Recorded result",
    "not executed": "Not executed",
    "emulated": "Emulated result",
}


def check_range(what: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InvalidInput(f"{what} must be from {low:,g} to {high:,g}, not {value:,g}.")


@dataclass(frozen=True)
class Retry:
    """The settings of a `ModelRetryMiddleware`, and its place beside the fallback."""

    times: int = 2
    delay: float = 1.0
    """Seconds before the first retry. Each later wait is twice the last."""
    scope: Literal["model", "chain"] = "model"
    """Retry each model before falling back, or the whole chain once all of it has failed."""
    on_failure: Literal["error", "continue"] = "error"

    def __post_init__(self) -> None:
        check_range("The number of retries", self.times, 0, MOST_RETRIES)
        check_range("The seconds before a retry", self.delay, 0, LONGEST_WAIT)

    @property
    def label(self) -> str:
        parts = [f"retry {'chain ' * (self.scope == 'chain')}×{self.times}"]
        parts += [f"after {self.delay:g} s"] * (self.delay != 1)
        return " ".join(parts + ["then continue"] * (self.on_failure == "continue"))


@dataclass(frozen=True)
class Contender:
    """The agent with these changes. With none, it is the agent as it is."""

    models: tuple[str, ...] = ()
    """The primary model, then fallbacks that replace the agent's own."""
    retry: Retry | None = None
    without: str | None = None
    """The name of a middleware to switch off."""
    previous: bool = False

    @property
    def name(self) -> str:
        """With its models as `--model` takes them."""
        return self._described(",")

    @property
    def label(self) -> str:
        return self._described(" → ")

    def _described(self, between: str) -> str:
        parts = [
            "previous version" if self.previous else "",
            between.join(self.models),
            self.retry.label if self.retry else "",
            f"without {self.without}" if self.without else "",
        ]
        return ", ".join(filter(None, parts)) or "as it is"


@dataclass(frozen=True)
class Fault:
    """With neither `first` nor `rate`, every request to the model meets it."""

    model: str
    kind: FaultKind
    first: int | None = None
    """Only this many requests of each run."""
    rate: float | None = None
    seconds: float = 1.0
    """The added latency, or the wait before the timeout."""

    def __post_init__(self) -> None:
        if self.kind not in FAULTS:
            raise InvalidInput(f"There is no fault {self.kind!r}. Use {', '.join(FAULTS)}.")
        if self.first is not None and self.rate is not None:
            raise InvalidInput("A fault takes `first` or `rate`, not both.")
        if self.first is not None:
            check_range("A fault's `first`", self.first, 1, 10_000)
        if self.rate is not None:
            check_range("A fault's `rate`", self.rate, 0, 1)
        check_range("A fault's `seconds`", self.seconds, 0, LONGEST_WAIT)

    @property
    def what(self) -> str:
        return FAULTS[self.kind] + f" of {self.seconds:g} s" * (self.kind in TIMED)

    @property
    def label(self) -> str:
        when = "every call"
        if self.first is not None:
            when = f"the first {formats.count(self.first, 'call')} of each run"
        elif self.rate is not None:
            when = f"{self.rate * 100:g}% of calls"
        return f"{self.model}: {self.what} on {when}"


@dataclass(frozen=True)
class Plan:
    """Give `prompts`, or `source_run_id` for a past turn."""

    contenders: tuple[Contender, ...]
    prompts: tuple[str, ...] = ()
    source_run_id: str | None = None
    faults: tuple[Fault, ...] = ()
    repeats: int = 1
    seed: int = 0
    at_once: int = 6
    emulator: str | None = None
    """A model that makes up the results of the tools that are not run."""
    context: Any = None
    state: dict[str, Any] | None = None

    @property
    def runs(self) -> int:
        return (len(self.prompts) or 1) * self.repeats * len(self.contenders)


@dataclass(frozen=True)
class Choices:
    """What an agent's contenders and faults can name."""

    models: tuple[str, ...]
    own_models: tuple[str, ...]
    """The primary first."""
    middleware: tuple[str, ...]
    has_previous: bool


@dataclass(frozen=True)
class Comparison:
    id: str
    title: str
    agent: str
    status: ComparisonStatus
    error: str | None
    created_at: float
    ended_at: float | None
    runs: int
    done: int
    source_run_id: str | None
    prompts: int
    repeats: int
    seed: int
    emulator: str | None
    scripted: bool
    """Whether any contender uses a scripted model."""
    contenders: tuple[Contender, ...]
    chains: tuple[str, ...]
    """Each contender's models and retries as built, with what it kept of the agent's own."""
    faults: tuple[Fault, ...]
    unused_faults: tuple[str, ...] = ()
    """Once it has ended: the models whose faults no request met."""


@dataclass(frozen=True)
class Attempt:
    """One rung of a ladder: one request to a model."""

    model: str
    span_id: int
    call: int
    """Attempts to get the same reply share this number."""
    status: Literal["ok", "error", "cut off", "running", "stopped"]
    seconds: float
    cause: str | None = None
    """The error in a word or two."""
    error: str | None = None
    injected: tuple[str, ...] = ()
    sent: bool = True
    """False if an injected fault answered in the provider's place."""
    waited: float | None = None
    """Seconds until the next attempt at the same reply, if there was one."""
    by_client: bool = False
    """The provider's client tried again by itself, unseen by any middleware."""
    answering: bool = True


@dataclass(frozen=True)
class ToolResult:
    name: str
    args: Any
    result: str
    source: ToolSource
    span_id: int


@dataclass(frozen=True)
class Measures:
    """What one run adds to its contender's score."""

    outcome: TrialOutcome
    model: str | None
    """Who answered."""
    path: str | None
    """The attempts at the first reply that met a failure."""
    fell_back: bool
    overridden_by: str | None
    """The middleware that chose another model than the contender's."""
    attempts: int
    failures: int
    injected: int
    withheld: int
    """Tool calls that were not executed."""
    first_token: float | None
    seconds: float
    lost_seconds: float
    lost_cost: float | None
    """None if a failed attempt reached the provider and has no known cost."""
    usage: Usage


@dataclass(frozen=True)
class Trial:
    """One run of one contender. `contender`, `prompt` and `repeat` count from 0."""

    contender: int
    prompt: int
    repeat: int
    run_id: str
    measures: Measures
    ladder: tuple[Attempt, ...]


@dataclass(frozen=True)
class Draft:
    """A run of a comparison that is in progress, and its answer so far."""

    contender: int
    prompt: int
    run_id: str
    text: str


@dataclass(frozen=True)
class Spread:
    p50: float | None
    p95: float | None
    n: int


@dataclass(frozen=True)
class Score:
    """One contender's results. Stopped runs are left out of all but `usage`."""

    contender: Contender
    runs: int
    answered: int
    fell_back: int
    rescued: int
    """Runs that fell back and answered."""
    outcomes: dict[str, int]
    answered_by: dict[str, int]
    paths: dict[str, int]
    overridden_by: dict[str, int]
    attempts: int
    failures: int
    injected: int
    withheld: int
    first_token: Spread
    seconds: Spread
    """Of the runs that answered, so that failing fast does not look quick."""
    lost_seconds: float
    lost_cost: float
    lost_unknown: int
    """Runs whose failed attempts have no known cost."""
    usage: Usage

    @property
    def success_rate(self) -> float | None:
        return self.answered / self.runs if self.runs else None

    @property
    def fallback_rate(self) -> float | None:
        return self.fell_back / self.runs if self.runs else None

    @property
    def cost_per_answer(self) -> float | None:
        cost = self.usage.cost
        return cost / self.answered if self.answered and cost is not None else None

    @property
    def cost_is_whole(self) -> bool:
        return not (self.usage.unreported or self.usage.unpriced)
