"""One firing of a hook: its span, and the changes that belong to it and to no other layer."""

from contextvars import Token
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from agent_lib.records.spans import Change, Hook
from agent_lib.storage.scrubber import Rule
from agent_lib.tracing.blueprint import Blueprint
from agent_lib.tracing.recorder import Frame, current, describe, harmless, status_after
from agent_lib.tracing.requests import ModelRequestView, ResponseView, ToolRequestView
from agent_lib.tracing.state import StateWatch


@dataclass(frozen=True)
class Site:
    """One hook of one middleware in one agent."""

    blueprint: Blueprint
    middleware: str
    hook: Hook
    rules: tuple[Rule, ...]
    """The PII rules of this agent, which may be a subagent with rules of its own."""


class Firing:
    """A before or after hook. Use it as a context manager, and set `result` inside."""

    def __init__(self, site: Site, frame: Frame, subject: Any) -> None:
        self.site = site
        self.outer = frame
        self.recorder = frame.recorder
        self.result: Any = None
        self.in_handler = 0.0
        self.state: StateWatch | None = None
        self.span = self.recorder.open(
            "hook", site.middleware, frame.span, site.hook, site.blueprint.name
        )
        self.begin(subject)

    def __enter__(self) -> "Firing":
        self._token = current.set(Frame(self.recorder, self.span, True))
        self._entered = perf_counter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        left = perf_counter()
        self.span.end = self.recorder.epoch + left
        self.span.details["own"] = max(left - self._entered - self.in_handler, 0.0)
        current.reset(self._token)
        self.finish(error)
        self.recorder.close(self.span, error)

    @harmless
    def begin(self, subject: Any) -> None:
        self.watch(subject)

    @harmless
    def finish(self, error: BaseException | None) -> None:
        if self.state:
            self.span.changes += self.state.edits()
            if self.result is not None:
                node = f"{self.site.middleware}.{self.site.hook}"
                self.span.changes += self.state.update(self.result, node)

    def watch(self, state: Any) -> None:
        self.state = StateWatch(self.recorder, self.site.blueprint, state)
        if self.site.rules:
            self.learn(self.state.messages.versions)

    def learn(self, versions: list[Any]) -> None:
        scrubber = self.recorder.scrubber
        if rules := [rule for rule in self.site.rules if rule not in scrubber.rules]:
            for version in versions:
                if version.key is None:
                    scrubber.learn(version.fields, rules)


class WrapFiring(Firing):
    """A wrap hook. Each call of its handler goes through `passing`."""

    @harmless
    def begin(self, subject: Any) -> None:
        self.wraps_tool = self.site.hook == "wrap_tool_call"
        self.calls = 0
        self.responses: list[ResponseView] = []
        self.failure: BaseException | None = None
        self.watch(subject.state)
        self.baseline = self.view(subject, verify=False)

    def view(self, request: Any, verify: bool) -> Any:
        kind = ToolRequestView if self.wraps_tool else ModelRequestView
        return kind(request, self.recorder.versions, verify)

    def passing(self, request: Any) -> "Passage":
        return Passage(self, request)

    @harmless
    def pass_in(self, request: Any) -> None:
        assert self.state is not None
        self.calls += 1
        edits = self.state.edits(self.wraps_tool)
        # The edits were just looked for in the state's list, which is most often this list too.
        verify = not self.wraps_tool and request.messages is not request.state["messages"]
        changes = list(self.baseline.changes_to(self.view(request, verify)))
        if not (edits or changes or self.calls > 1):
            return
        if any(edit.kind.startswith("messages") for edit in edits):
            changes = [change for change in changes if not _repeats(change, edits)]
        if self.calls > 1:
            changes = self.explain_repeat(changes)
        self.span.changes += [replace(each, attempt=self.calls) for each in (*edits, *changes)]

    def explain_repeat(self, changes: list[Change]) -> list[Change]:
        cause = f" after {_brief(self.failure)}" if self.failure else ""
        for at, change in enumerate(changes):
            if change.kind == "model" and self.failure:
                summary = f"switched to {change.after}{cause} from {change.before}"
                return [*changes[:at], replace(change, summary=summary), *changes[at + 1 :]]
        summary = f"called the {'tool' if self.wraps_tool else 'model'} again{cause}"
        return [Change("repeated", "in", summary, after=self.calls), *changes]

    @harmless
    def pass_out(self, request: Any, response: Any, error: BaseException | None) -> None:
        assert self.state is not None
        self.failure = error
        # What inner layers edited in place is theirs, so the next comparison starts from here.
        self.state.rebase()
        self.baseline = self.view(request, verify=False)
        if error is None:
            self.responses.append(ResponseView(response, self.recorder.versions))
            self.learn(self.responses[-1].messages)

    @harmless
    def finish(self, error: BaseException | None) -> None:
        assert self.state is not None
        changes = self.span.changes
        changes += self.state.edits(self.wraps_tool)
        if error is not None:
            return
        versions = self.recorder.versions
        given = ResponseView(self.result, versions)
        if not self.calls:
            subject = "the tool" if self.wraps_tool else "the model"
            changes.append(Change("skipped", "in", f"answered without calling {subject}"))
        elif self.failure:
            paused = status_after(self.failure) == "paused"
            summary = "swallowed an interrupt" if paused else f"caught {_brief(self.failure)}"
            cause = None if paused else self.recorder.scrubber.error(describe(self.failure))
            changes.append(Change("caught", "out", summary, before=cause))
        # A hook that called its handler several times may give back any of the responses.
        inner = next((r for r in self.responses if r.messages == given.messages), None)
        if inner is None:
            answered = self.responses and not self.failure
            inner = self.responses[-1] if answered else ResponseView(None, versions)
        changes += inner.changes_to(given, self.wraps_tool)
        for command in given.commands_beyond(inner) if given.commands else ():
            changes += self.state.update(command, "tools" if self.wraps_tool else None)


class Passage:
    """One call of a wrap hook's handler. Set `result` inside."""

    def __init__(self, firing: WrapFiring, request: Any) -> None:
        self._firing = firing
        self._request = request
        self.result: Any = None

    def __enter__(self) -> "Passage":
        firing = self._firing
        self._entered = perf_counter()
        firing.pass_in(self._request)
        frame = Frame(firing.recorder, firing.span, firing.outer.aside)
        self._token: Token[Frame | None] = current.set(frame)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        current.reset(self._token)
        self._firing.pass_out(self._request, self.result, error)
        self._firing.in_handler += perf_counter() - self._entered


def _repeats(change: Change, edits: list[Change]) -> bool:
    return any(
        (edit.kind, edit.before, edit.after) == (change.kind, change.before, change.after)
        for edit in edits
    )


def _brief(error: BaseException) -> str:
    status = getattr(error, "status_code", None)
    return f"a {status}" if isinstance(status, int) else type(error).__name__
