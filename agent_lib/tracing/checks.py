"""The traps that a stored trace shows to have bitten. It needs no LangChain."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agent_lib.records.findings import Finding
from agent_lib.records.messages import Message
from agent_lib.records.runs import Outline, Trace
from agent_lib.records.spans import Change, ChangeKind, ModelRequest, Span
from agent_lib.records.wording import excerpt
from agent_lib.tracing.traps import found, ignored_jump

_CJK = r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_PII = {
    "email": r"(?<![\w.%+-])[\w.%+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[A-Za-z]{2,24}",
    "credit_card": r"(?<!\d)[2-6]\d{3}(?:[ -]?\d{4}){3}(?!\d)",
    "ip": r"(?<![\d.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\d)",
    "mac_address": r"(?:[0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}",
}
_PII_NAME = re.compile(r"PIIMiddleware\[(.*)\]")


@dataclass(frozen=True)
class StackFacts:
    """What only the loaded agent can tell. Both are by the middleware's name."""

    gated: Mapping[str, frozenset[str]]
    """The tools that an approval middleware asks about in `after_model`."""
    run_limits: Mapping[str, int]


@dataclass
class Evidence:
    trace: Trace
    outline: Outline
    transcript: Sequence[Message]
    asked_about: Sequence[str | None]
    """The tool of each of the run's approvals."""
    request: Callable[[Span], ModelRequest]
    stack: StackFacts | None = None
    spans: dict[int | None, Span] = field(init=False)
    children: dict[int | None, list[Span]] = field(init=False)

    def __post_init__(self) -> None:
        self.spans = {span.id: span for span in self.trace.spans}
        self.children = defaultdict(list)
        for span in self.trace.spans:
            self.children[span.parent_id].append(span)

    def changes(self, kind: ChangeKind) -> Iterator[tuple[Span, Change]]:
        return ((s, c) for s in self.trace.spans for c in s.changes if c.kind == kind)

    def around(self, span: Span) -> Iterator[Span]:
        """The hooks of the same kind that wrap this one, from the inside out."""
        while (outer := self.spans.get(span.parent_id)) and outer.hook == span.hook:
            yield (span := outer)

    def within(self, span: Span) -> Iterator[Span]:
        """The span, the last thing that it called, the last that that called, and so on."""
        yield span
        while inner := self.children.get(span.id):
            yield (span := inner[-1])


def check_trace(evidence: Evidence) -> list[Finding]:
    rules = (
        _hidden_failures,
        _fallbacks,
        _own_calls,
        _missed_pii,
        _jumps,
        _interrupts,
        _repeated_approvals,
        _double_results,
        _reset_limits,
        _dropped_keys,
        _replies,
        _broken_threads,
    )
    return [finding for rule in rules for finding in rule(evidence)]


def _is_fallback(name: str) -> bool:
    return "fallback" in name.lower()


def _hidden_failures(evidence: Evidence) -> Iterator[Finding]:
    for span, _ in evidence.changes("caught"):
        *_, last = evidence.within(span)
        outer = next((each for each in evidence.around(span) if _is_fallback(each.name)), None)
        if span.hook == "wrap_model_call" and outer and last.model and last.status == "error":
            retry = span.name == "ModelRetryMiddleware"
            code = "retry-hides-failure" if retry else "hook-hides-failure"
            yield found(code, span.name, span.id, other=outer.name)


def _fallbacks(evidence: Evidence) -> Iterator[Finding]:
    # A fallback to a model of the same name, at another provider, shows as a repeat.
    repeats = (pair for pair in evidence.changes("repeated") if _is_fallback(pair[0].name))
    for span, change in (*evidence.changes("model"), *repeats):
        calls, attempt = evidence.children.get(span.id, []), change.attempt or 1
        if not 1 < attempt <= len(calls) or calls[attempt - 2].status != "error":
            continue
        failed = list(evidence.within(calls[attempt - 2]))
        source = [each for each in failed if each.error == failed[0].error][-1]
        if source.kind == "hook" and _is_bug(source.error or ""):
            error = excerpt(source.error or "", 200)
            yield found("fallback-hides-bug", span.name, source.id, other=source.name, error=error)
        for inner in evidence.within(calls[attempt - 1]):
            if any(c.kind == "model" and c.attempt == 1 for c in inner.changes):
                yield found("override-defeats-fallback", inner.name, inner.id, other=span.name)


def _is_bug(error: str) -> bool:
    return bool(re.match(r"(Key|Index|Attribute|Type|Name|NotImplemented|Assertion)Error", error))


def _own_calls(evidence: Evidence) -> Iterator[Finding]:
    """Model calls that a before hook makes for itself, as a summarizer does."""
    names = [layer.name for layer in evidence.outline.middleware]
    fallback = next(filter(_is_fallback, names), None)
    for span in evidence.trace.spans:
        hook = evidence.spans.get(span.parent_id)
        if not (span.model and hook and hook.hook in ("before_agent", "before_model")):
            continue
        if hook.parent_id is not None or hook.name not in names:
            continue
        if fallback and span.status == hook.status == "error":
            yield found("call-outside-fallback", hook.name, span.id, other=fallback)
        early = hook.hook == "before_agent"
        later = names if early else names[names.index(hook.name) + 1 :]
        rules = {match[1]: match[0] for match in map(_PII_NAME.fullmatch, later) if match}
        if rules and span.model.request_key:
            sent = {each.kind for m in evidence.request(span).messages for each in m.withheld}
            for kind in sorted(sent & rules.keys()):
                code = "pii-before-agent" if early else "pii-too-late"
                yield found(code, hook.name, span.id, other=rules[kind])


def _missed_pii(evidence: Evidence) -> Iterator[Finding]:
    # Storage applies the agent's own detectors, so what is left in the message was not detected.
    asked = next((m.text for m in evidence.transcript if m.role == "user"), "")
    if asked.isascii():
        return
    for span, change in evidence.changes("state"):
        match = _PII_NAME.fullmatch(span.name)
        if not (match and match[1] in _PII and change.key == "pii_input_fingerprints"):
            continue
        for value in re.finditer(_PII[match[1]], asked, re.ASCII):
            touching = re.search(_CJK, asked[max(value.start() - 1, 0) : value.end() + 1])
            if touching and (match[1] != "credit_card" or _is_card(value[0])):
                yield found("pii-missed", span.name, span.id, kind=match[1])
                break


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return sum(sum(divmod(d * (1 + at % 2), 10)) for at, d in enumerate(digits)) % 10 == 0


def _jumps(evidence: Evidence) -> Iterator[Finding]:
    for span, change in evidence.changes("jump"):
        if change.taken is False:
            yield ignored_jump(span.name, span.hook or "", change.after, span.id)
        elif change.after == "tools" and span.hook == "after_model":
            yield from _skipped_approval(evidence, span)


def _skipped_approval(evidence: Evidence, jump: Span) -> Iterator[Finding]:
    siblings = evidence.children[jump.parent_id]
    at = siblings.index(jump)
    passed = set()
    for earlier in reversed(siblings[:at]):
        if earlier.hook != "after_model":
            break
        passed.add(earlier.name)
    for call in siblings[at + 1 :]:
        if call.hook != "wrap_tool_call" or call.status == "paused":
            return
        chain = list(evidence.within(call))
        ran = next((each.name for each in chain if each.tool and each.tool.executed), None)
        for layer in (each.name for each in chain if "HumanInTheLoop" in each.name):
            if ran and layer not in passed:
                finding = found(
                    "jump-skips-approval", jump.name, jump.id, hook=jump.hook, other=layer
                )
                if evidence.stack is None:  # The tool may be one that needs no approval.
                    yield replace(finding, severity="warning")
                elif ran in evidence.stack.gated.get(layer, ()):
                    yield finding


def _interrupts(evidence: Evidence) -> Iterator[Finding]:
    for span, change in evidence.changes("caught"):
        if any(each.status == "paused" for each in evidence.within(span)) and not change.before:
            yield found("interrupt-swallowed", span.name, span.id)
    for span in evidence.trace.spans:
        if span.status == "paused" and span.hook in ("wrap_model_call", "wrap_tool_call"):
            *_, last = chain = list(evidence.within(span))
            own_call = last.model and not last.model.answering and len(chain) == 2
            if last.kind != "hook" and chain[1].status == "ok" and not own_call:
                yield found("interrupt-after-handler", span.name, span.id)


def _repeated_approvals(evidence: Evidence) -> Iterator[Finding]:
    for span, _ in evidence.changes("repeated"):
        tools = (
            next((each for each in evidence.within(call) if each.tool), None)
            for call in evidence.children.get(span.id, [])
        )
        ran = [each.name for each in tools if each and each.tool and each.tool.executed]
        if span.hook == "wrap_tool_call" and len(ran) > 1 and ran[0] in evidence.asked_about:
            yield found("retry-repeats-approval", span.name, span.id, tools=ran[0])


def _double_results(evidence: Evidence) -> Iterator[Finding]:
    answered: dict[tuple[int | None, str | None], Span] = {}
    for span in evidence.trace.spans:
        if span.model:
            answered.clear()  # Providers repeat call ids from one reply to the next.
        added = (m for c in span.changes if c.kind == "messages_added" for m in c.after)
        for message in added if span.hook == "after_model" else ():
            first = answered.setdefault((span.parent_id, message.tool_call_id), span)
            asker, limit = sorted((first, span), key=lambda each: "Limit" in each.name)
            if message.tool_call_id and "HumanInTheLoop" in asker.name and "Limit" in limit.name:
                yield found("approval-of-blocked-call", limit.name, limit.id, other=asker.name)


def _reset_limits(evidence: Evidence) -> Iterator[Finding]:
    limits = evidence.stack.run_limits if evidence.stack else {}
    calls: Counter[str] = Counter()
    for span in evidence.children.get(None, []):
        if span.name in limits and span.hook == "after_model" and span.status == "ok":
            calls[span.name] += 1
    for name, number in calls.items():
        if number > limits[name]:
            last = max(span.id for span in evidence.trace.spans if span.name == name)
            yield found("limit-reset", name, last, limit=limits[name], calls=number)


def _dropped_keys(evidence: Evidence) -> Iterator[Finding]:
    for span, change in evidence.changes("state"):
        if change.taken is False:
            yield found("state-key-ignored", span.name, span.id, key=change.key)


def _replies(evidence: Evidence) -> Iterator[Finding]:
    ran = {s.tool.call_id: s.id for s in evidence.trace.spans if s.tool and s.tool.executed}
    for span in evidence.trace.spans:
        attempt = span.model
        if not attempt or span.status != "ok" or attempt.provider != "openai":
            continue
        streamed = attempt.first_token is not None
        if streamed and attempt.usage.unreported:
            yield found("no-usage", span.name, span.id)
        if streamed and attempt.finish_reason is None:
            yield found("no-finish-reason", span.name, span.id)
        calls = attempt.response.tool_calls if attempt.response else ()
        # In its own runs Hookline refuses such a call, so one that ran was whole.
        unguarded = evidence.trace.run.origin == "recorded" and streamed
        cut = unguarded and attempt.finish_reason == "length"
        if cut and calls and ran.get(calls[-1].id, 0) > span.id:
            yield found("cut-off-arguments", span.name, span.id, tool=calls[-1].name)


def _broken_threads(evidence: Evidence) -> Iterator[Finding]:
    """Hookline mends its own threads after these failures, but not those of a user's script."""
    run = evidence.trace.run
    failed = [span for span in evidence.children.get(None, []) if span.status == "error"]
    if run.origin != "recorded" or run.status != "failed" or not failed:
        return
    source = [each for each in evidence.within(failed[-1]) if each.error == failed[-1].error][-1]
    error = source.error or ""
    if error.startswith("PIIDetectionError") and source.hook == "before_model":
        yield found("block-poisons-thread", source.name, source.id)
    elif source.tool or error.startswith("ToolCallLimitExceededError"):
        yield found("unanswered-calls", source.name, source.id)
