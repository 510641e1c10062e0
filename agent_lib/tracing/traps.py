"""The ways in which middleware silently does other than was meant, and the fix for each."""

from typing import NamedTuple

from agent_lib.records.findings import Finding, Severity
from agent_lib.records.reports import MISSING_TOKENS_FIX


class Trap(NamedTuple):
    severity: Severity
    message: str
    fix: str


TRAPS = {
    "retry-hides-failure": Trap(
        "error",
        "{name} turns the model's last error into an ordinary answer, so {other}, which is listed "
        "before it, never sees the failure and never falls back.",
        'Pass on_failure="error" to {name}, or list it before {other}.',
    ),
    "hook-hides-failure": Trap(
        "error",
        "{name} caught the model's error, so {other}, which is listed before it, never fell back.",
        "Let the error through {name}, or list it before {other}.",
    ),
    "retry-option": Trap(
        "warning",
        '{name} does not know on_failure={value!r} and treats it as "continue": the last error '
        "becomes an ordinary answer.",
        'Pass on_failure="error" to raise the error.',
    ),
    "scripted-fallback": Trap(
        "warning",
        "{name} leaves out {scripted!r}: the real model {real!r} never falls back to a scripted "
        "one.",
        "Name a real model in its place, or remove it.",
    ),
    "override-defeats-fallback": Trap(
        "error",
        "{name} sets the model after {other} has chosen one, so the fallback model is not called.",
        "List {name} before {other}.",
    ),
    "refusal-outside-fallback": Trap(
        "warning",
        "{name} turns a refusal into an error outside {other}, so no other model is tried.",
        "List {name} after {other}.",
    ),
    "fallback-hides-bug": Trap(
        "warning",
        "{name} changed the model because of an error in {other}, not in a model: {error}",
        "Mend {other}, and pass fallback_on= to {name} so that only a model's errors fall back.",
    ),
    "call-outside-fallback": Trap(
        "warning",
        "The model that {name} calls for itself failed. {other} covers only the agent's own calls.",
        "Give {name} a more reliable model, or one that has fallbacks of its own.",
    ),
    "pii-too-late": Trap(
        "error",
        "{name} sends the conversation to a model before {other} has redacted it.",
        "List {other} before {name}.",
    ),
    "pii-before-agent": Trap(
        "error",
        "{name} sent the conversation to a model in before_agent, which runs before {other} "
        "redacts it, in whichever order they are listed.",
        "Make the call in before_model, and list {name} after {other}.",
    ),
    "pii-missed": Trap(
        "error",
        "{name} missed a value that touches Chinese, Japanese or Korean text, so the model got "
        "it. LangChain's detectors need a word boundary.",
        "Pass detector=PiiDetector({kind!r}), from agent_lib.agents.middleware.pii, or a pattern "
        "of your own with ASCII boundaries.",
    ),
    "block-poisons-thread": Trap(
        "warning",
        "{name} blocked a message. A checkpointer keeps that message, so every later turn of the "
        "thread is blocked too.",
        "Send RemoveMessage(id=...) for it with the next message, or use another strategy.",
    ),
    "summarizer-never-fires": Trap(
        "warning",
        "{name} has no trigger, so it never summarizes. It ignores a misspelt keyword.",
        'Pass trigger=("tokens", 4000), or another size.',
    ),
    "approval-names-no-tool": Trap(
        "error",
        "interrupt_on of {name} names {tool!r}, which is not a tool of this agent, so the tool "
        "that was meant runs without approval.",
        "{advice}",
    ),
    "option-names-no-tool": Trap(
        "warning",
        "{name} names {tool!r}, which is not a tool of this agent, so it has no effect on it.",
        "{advice}",
    ),
    "retry-repeats-approval": Trap(
        "error",
        "{name} runs {tools} again after a failure, so one approval allows several executions.",
        "Pass tools=[...] to {name}, with only the tools that need no approval.",
    ),
    "jump-ignored": Trap(
        "error", "{name} returns jump_to={target!r} from {hook}, which the graph ignores.", "{fix}"
    ),
    "jump-skips-approval": Trap(
        "error",
        "{name} jumps to the tools from {hook}, past {other}, so a tool that needs approval runs "
        "without it.",
        'Pass interrupt_mode="per_call" to {other}, or drop the jump: tool calls run without it.',
    ),
    "interrupt-swallowed": Trap(
        "error",
        "{name} catches the exception by which a run pauses, so nobody is asked to decide.",
        "Add `except GraphBubbleUp: raise`, from langgraph.errors, before its other handlers.",
    ),
    "interrupt-after-handler": Trap(
        "error",
        "{name} pauses after calling its handler. On resume the hook starts again and repeats the "
        "call, so the result that was reviewed is not the one that is kept.",
        "Call interrupt() in after_model, or before the handler.",
    ),
    "approval-of-blocked-call": Trap(
        "warning",
        "{other} asked about a call that {name} blocks, and both answered it. A strict provider "
        "refuses two results for one call.",
        'Pass interrupt_mode="per_call" to {other}.',
    ),
    "limit-reset": Trap(
        "warning",
        "{name} has run_limit={limit}, but this run made {calls} calls: the count starts again "
        "each time that a paused run resumes.",
        "Add thread_limit, whose count is kept across pauses.",
    ),
    "unanswered-calls": Trap(
        "warning",
        "{name} raised an exception while tool calls had no result. A checkpointer keeps them so, "
        "and a strict provider refuses the thread's next turn.",
        'Use exit_behavior="end" for a limit, and ToolErrorMiddleware for a tool that can raise.',
    ),
    "state-key-ignored": Trap(
        "warning",
        "{name} returned the key {key!r}, which the graph dropped because the state has none such.",
        "Declare the key in the state_schema of {name}.",
    ),
    "no-finish-reason": Trap(
        "warning",
        "The stream from {name} ended with no finish reason and was taken as a whole answer. It "
        "may have been cut off, and no retry or fallback would notice.",
        "Pass require_finish_signal=True to ChatOpenAI.",
    ),
    "cut-off-arguments": Trap(
        "error",
        "{name} ran out of output tokens in a tool call. LangChain completed the cut-off "
        "arguments, and {tool} ran with them.",
        'Raise max_tokens, and refuse tool calls in after_model when finish_reason is "length".',
    ),
    "no-usage": Trap("warning", "{name} did not report its tokens.", MISSING_TOKENS_FIX),
}

JUMP_TARGETS = ("end", "model", "tools")


def found(code: str, name: str, span_id: int | None = None, **words: object) -> Finding:
    severity, message, fix = TRAPS[code]
    words["name"] = name
    return Finding(severity, name, message.format(**words), fix.format(**words), span_id, code)


def ignored_jump(name: str, hook: str, target: object, span_id: int | None = None) -> Finding:
    if target not in JUMP_TARGETS:
        fix = 'Jump to "end", "model" or "tools".'
    elif hook.startswith("wrap"):
        fix = "Jump from a before or after hook that declares can_jump_to."
    else:
        fix = f'Declare it: can_jump_to=["{target}"] in the decorator, or in @hook_config.'
    return found("jump-ignored", name, span_id, hook=hook, target=target, fix=fix)
