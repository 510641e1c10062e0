"""The first screen of the results: who is best at what, and each contender's figures."""

from collections.abc import Sequence

import streamlit as st

from agent_lib.records import formats
from agent_lib.records.comparisons import Comparison, Score, Spread
from agent_lib.runs.comparison import scores as wording
from agent_lib.ui.text import plain

_NAMED_WINNERS = 2


def findings(scores: Sequence[Score]) -> None:
    if leader := wording.leader(scores):
        st.markdown(f":material/trophy: **{plain(leader)}**")
    found = wording.findings(scores)
    for column, finding in zip(st.columns(len(found), border=True), found, strict=True):
        names = [f"{at + 1}. {scores[at].contender.label}" for at in finding.winners]
        if len(names) > _NAMED_WINNERS:
            *others, last = (str(at + 1) for at in sorted(finding.winners))
            names = [f"Contenders {', '.join(others)} and {last}"]
        title = finding.title + " (a tie)" * (len(finding.winners) > 1)
        lines = [f"**{plain(name)}**" for name in names]
        column.markdown(_lines(_note(title), *lines, plain(finding.detail)))


def table(comparison: Comparison, scores: Sequence[Score]) -> None:
    rows = [_row(at, each, comparison.chains[at]) for at, each in enumerate(scores)]
    st.table(rows, border="horizontal", hide_index=True, alt="Each contender's results")


def cautions(comparison: Comparison, scores: Sequence[Score]) -> None:
    if found := list(wording.cautions(comparison, scores)):
        st.warning(_lines(*map(plain, found)), icon=":material/warning:")
    st.caption(
        "Answered means that a whole reply came back: whether it is a good one is yours to judge. "
        "Times are the median (p50) of the runs that answered."
    )


def _row(at: int, score: Score, chain: str) -> dict[str, str]:
    tint = "green" if score.answered == score.runs else "red"
    by = (f"{times:,} by {model}" for model, times in list(score.answered_by.items())[:3])
    success = f"**:{tint}[{wording.share(score.answered, score.runs)}]**"
    return {
        "Contender": _lines(f"**{plain(f'{at + 1}. {score.contender.label}')}**", _note(chain)),
        "Answered": _lines(f"{success} of {score.runs:,}", *map(_note, by)),
        "When a model fails": _on_failure(score),
        "First token": _timing(score.first_token),
        "Total time": _timing(score.seconds),
        "Cost per answer": _lines(plain(wording.cost_per_answer(score)), _note(_tokens(score))),
    }


def _on_failure(score: Score) -> str:
    if not score.paths:
        return _note("No attempt failed")
    path, times = next(iter(score.paths.items()))
    other_ways = sum(score.paths.values()) - times
    how_often = formats.count(times, "run") + f", and {other_ways:,} otherwise" * bool(other_ways)
    fell_back = f"fell back in {wording.share(score.fell_back, score.runs)}"
    parts = [how_often, fell_back, f"lost {wording.lost(score)}" * bool(score.failures)]
    return _lines(plain(path), _note(" · ".join(filter(None, parts))))


def _timing(times: Spread) -> str:
    if not times.n:
        return "—"
    p50, p95 = (formats.duration(value).replace(" ", "\xa0") for value in (times.p50, times.p95))
    return _lines(p50, _note(f"p95\xa0{p95}, " * (times.n > 1) + f"n={times.n:,}"))


def _tokens(score: Score) -> str:
    usage = score.usage
    if usage.input_tokens is None:
        return ""
    spent = f"{formats.cost(usage.cost)} in all, " * bool(usage.cost)
    return f"{spent}{usage.input_tokens:,}\xa0in, {formats.tokens(usage.output_tokens)}\xa0out"


def _note(text: str) -> str:
    return text and f":small[:gray[{plain(text)}]]"


def _lines(*lines: str) -> str:
    return "  \n".join(filter(None, lines))
