"""The notable things in a run, worked out once so that a chat need not load its traces."""

from collections.abc import Iterable

from agent_lib.records.runs import Badge, BadgeKind
from agent_lib.records.spans import Change
from agent_lib.tracing.recorder import LiveSpan


def badges_of(spans: Iterable[LiveSpan]) -> list[Badge]:
    """The first of each kind from each middleware."""
    found: dict[tuple[BadgeKind, str], Badge] = {}
    for span in spans:
        if not (span.changes or span.error):
            continue
        kinds = [(_kind(span, change), change.summary) for change in span.changes]
        if span.kind == "hook" and "LimitExceeded" in (span.error or "").partition(":")[0]:
            kinds.append(("limit", "ended the run"))
        for kind, summary in kinds:
            if kind:
                found.setdefault((kind, span.name), Badge(kind, span.id, f"{span.name} {summary}"))
    return list(found.values())


def _kind(span: LiveSpan, change: Change) -> BadgeKind | None:
    if span.kind == "guard":
        return "limit" if "limit" in span.name.lower() else "guard"
    if change.kind == "model" and (change.attempt or 1) > 1:
        return "fallback"
    if change.kind == "repeated":
        return "retry"
    if change.kind == "state":
        return None
    if span.name.startswith("PIIMiddleware["):
        return "redaction"
    if "Limit" in span.name:
        return "limit"
    if change.kind in ("messages_added", "messages_rewritten") and any(
        version.fields.get("additional_kwargs", {}).get("lc_source") == "summarization"
        for version in change.after
    ):
        return "summary"
    if _ends(change):
        return "ended"
    if _replaces_reply(span, change):
        return "replaced"
    if change.kind == "messages_removed" and "Summariz" not in span.name:
        # Dropping a reply, or the message that it turns away, shortens no history.
        return None if change.direction == "out" or any(map(_ends, span.changes)) else "trim"
    return None


def _replaces_reply(span: LiveSpan, change: Change) -> bool:
    if change.direction != "out" and span.hook not in ("after_model", "after_agent"):
        return False
    if change.kind == "messages_removed":
        return change.direction == "out" and any(v.fields["type"] == "ai" for v in change.before)
    return change.kind == "messages_rewritten" and any(
        old.fields["type"] == "ai" and old.fields["content"] != new.fields["content"]
        for old, new in zip(change.before, change.after, strict=True)
    )


def _ends(change: Change) -> bool:
    return change.kind == "jump" and bool(change.taken) and change.after in ("end", "__end__")
