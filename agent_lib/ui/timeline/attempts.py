"""Model attempts: what one received and returned, and the tokens and cost of all."""

from dataclasses import asdict

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.reports import MISSING_PRICE_FIX, MISSING_TOKENS_FIX
from agent_lib.records.spans import ModelAttempt, Span
from agent_lib.records.usage import Usage
from agent_lib.records.wording import excerpt
from agent_lib.tracing.gists import as_text
from agent_lib.ui import shell
from agent_lib.ui.text import plain
from agent_lib.ui.timeline import cards, charts, steps
from agent_lib.ui.timeline.reading import Reading

_PAGE_MESSAGES = 20
_PAGE_ATTEMPTS = 25
_CUT_SHORT = "An attempt that broke off reported no usage. The provider may still bill it."


def show_one(reading: Reading, span: Span, attempt: ModelAttempt) -> None:
    facts = _usage_cells(span, attempt.usage)
    facts["First token"] = formats.duration(attempt.first_token)
    facts["Finish reason"] = attempt.finish_reason or "—"
    cards.show(cards.facts(facts))
    _show_fixes([span])
    if attempt.response:
        st.markdown("**Returned**" if span.status == "ok" else "**Returned before it broke off**")
        cards.show(cards.message(attempt.response))
    steps.show_shapers(reading, span, "Hooks that shaped its request")
    if attempt.request_key is None:
        return
    request = shell.hookline().traces.request(reading.run.run_id, span)
    st.markdown(f"**Received {formats.count(len(request.messages), 'message')}**")
    numbered = list(enumerate(request.messages, 1))
    if len(numbered) > _PAGE_MESSAGES and numbered[0][1].role == "system":
        cards.show(cards.message(numbered.pop(0)[1], number=1))
    page = charts.page_of(numbered, _PAGE_MESSAGES, f"request-{span.id}", len(numbered) - 1)
    cards.show(*(cards.message(message, number=number) for number, message in page))
    if request.tools:
        with st.expander(f"{formats.count(len(request.tools), 'tool')} offered", type="compact"):
            cards.show(*(cards.value("", tool) for tool in request.tools))
    with st.expander("Settings", type="compact"):
        served = {"provider": attempt.provider, "served by": attempt.model_id}
        cards.show(cards.value("", request.settings), cards.facts(served))
    st.download_button(
        "Download the request",
        lambda: as_text(asdict(request), 2),
        file_name=f"request-{reading.run.run_id}-{span.id}.json",
        mime="application/json",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
    )


def show_all(reading: Reading) -> None:
    spans = [span for span in reading.tree.spans if span.model]
    if not spans:
        st.caption("This run made no model call.")
        return
    rows = [
        {"Attempt": _title(reading, span), "Made by": _maker(reading, span)}
        | _usage_cells(span, span.model.usage)
        for span in charts.page_of(spans, _PAGE_ATTEMPTS, "attempts")
        if span.model
    ]
    cards.show(cards.table(rows))
    total = Usage.total(span.model.usage for span in spans if span.model)
    st.markdown(f"**Total** {plain(formats.usage_summary(total))}")
    _show_fixes(spans)


def _title(reading: Reading, span: Span) -> str:
    parts = [f"{span.id}.", excerpt(span.name, 40), charts.outcome(reading, span)]
    return " ".join(filter(None, parts))


def _maker(reading: Reading, span: Span) -> str:
    caller = reading.tree.caller(span)
    if caller is None:
        return "the agent" if span.model and span.model.answering else "a hook or a tool"
    return f"{span.agent}, in {caller.name}" if span.agent != caller.agent else caller.name


def _usage_cells(span: Span, usage: Usage) -> dict[str, str]:
    names = ("Input", "Output", "Cached", "Reasoning", "Cost")
    # A request that was refused used no tokens, and one in progress has yet to report them.
    if span.status == "running" or usage == Usage():
        return dict.fromkeys(names, "—")
    counts = usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens
    price = formats.NOT_REPORTED if usage.unreported else formats.cost(usage.cost)
    return dict(zip(names, (*map(formats.tokens, counts), price), strict=True))


def _show_fixes(spans: list[Span]) -> None:
    endings = {span.status for span in spans if span.model and span.model.usage.unreported}
    if "ok" in endings:
        st.caption(f":material/info: The provider reported no usage. {plain(MISSING_TOKENS_FIX)}")
    if endings & {"error", "stopped"}:
        st.caption(f":material/info: {_CUT_SHORT}")
    if unpriced := {span.name for span in spans if span.model and span.model.usage.unpriced}:
        names = plain(", ".join(sorted(unpriced)))
        st.caption(f":material/info: No price is known for {names}. {plain(MISSING_PRICE_FIX)}")
