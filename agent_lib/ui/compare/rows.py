"""The rows of the form that describe contenders and faults."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Literal, TypeVar

import streamlit as st

from agent_lib.records.comparisons import (
    FAULTS,
    FEWEST_CONTENDERS,
    LONGEST_WAIT,
    MOST_CONTENDERS,
    MOST_RETRIES,
    TIMED,
    Choices,
    Contender,
    Fault,
    Retry,
)
from agent_lib.ui import shell

T = TypeVar("T")

KEPT: dict[str, Any] = {"persist_state": "session"}
"""For a widget whose value outlasts a visit to another page."""

_MOST_FAULTS = 12
_UNCHANGED, _PREVIOUS, _WITHOUT = "As it is", "Previous version", "Without "
_SCOPES: dict[Literal["model", "chain"], str] = {
    "model": "Each model, before falling back",
    "chain": "The whole chain, once all of it fails",
}
_ENDINGS: dict[Literal["error", "continue"], str] = {
    "error": "Raise the error",
    "continue": "Make the error the answer (LangChain's default)",
}
_WHEN = ("Every call", "First calls", "Share of calls")
_keys = count()


def contenders(scope: str, choices: Choices, given: Sequence[Contender]) -> tuple[Contender, ...]:
    return _rows(
        f"compare-contenders-{scope}",
        "contender",
        given,
        Contender(),
        range(FEWEST_CONTENDERS, MOST_CONTENDERS),
        lambda key, number, start: _contender(key, number, start, choices),
    )


def faults(scope: str, models: Sequence[str], given: Sequence[Fault]) -> tuple[Fault, ...]:
    return _rows(
        f"compare-faults-{scope}",
        "fault",
        given,
        Fault(models[0], "429"),
        range(_MOST_FAULTS),
        lambda key, number, start: _fault(key, number, start, models),
    )


def forget() -> None:
    """Have the rows start again from what they are next given."""
    for key in list(st.session_state):
        if str(key).startswith(("compare-contenders-", "compare-faults-", "compare-options-")):
            del st.session_state[key]


def model_label(name: str) -> str:
    return f"{name} (scripted)" if shell.hookline().agents.is_scripted(name) else name


def _rows(
    key: str,
    noun: str,
    given: Sequence[T],
    blank: T,
    sizes: range,
    draw: Callable[[str, int, T], T],
) -> tuple[T, ...]:
    """Session State holds what each row starts from, and the row's widgets hold the rest."""
    starts = st.session_state.setdefault(key, {f"{key}-{next(_keys)}": each for each in given})
    values = []
    for number, (row, start) in enumerate(starts.items(), 1):
        with st.container(horizontal=True, vertical_alignment="center", key=row):
            values.append(draw(row, number, start))
            st.button(
                "Remove",
                icon=":material/close:",
                type="tertiary",
                key=f"{row}-remove",
                disabled=len(starts) <= sizes.start,
                on_click=starts.pop,
                args=(row, None),
            )
    st.button(
        f"Add a {noun}",
        key=f"compare-add-{noun}",
        icon=":material/add:",
        type="tertiary",
        disabled=len(starts) >= sizes.stop,
        on_click=lambda: starts.update({f"{key}-{next(_keys)}": blank}),
    )
    return tuple(values)


def _choice(label: str, options: Sequence[Any], start: Any, key: str, **more: Any) -> Any:
    index = options.index(start) if start in options else 0
    return st.selectbox(
        label, options, index, key=key, label_visibility="collapsed", **KEPT, **more
    )


def _contender(key: str, number: int, start: Contender, choices: Choices) -> Contender:
    st.markdown(f"**{number}**", width=14)
    models = st.multiselect(
        f"Models of contender {number}",
        list(dict.fromkeys([*choices.models, *start.models])),
        start.models,
        format_func=model_label,
        key=f"{key}-models",
        placeholder="The agent's own models",
        accept_new_options=True,
        select_all=False,
        **KEPT,
        label_visibility="collapsed",
    )
    changes = [_UNCHANGED, *[_PREVIOUS] * choices.has_previous]
    changes += [_WITHOUT + name for name in choices.middleware]
    before = _PREVIOUS if start.previous else f"{_WITHOUT}{start.without}"
    change = _choice(f"Agent of contender {number}", changes, before, f"{key}-change", width=270)
    return Contender(
        tuple(models),
        _retry(key, start.retry),
        change.removeprefix(_WITHOUT) if change.startswith(_WITHOUT) else None,
        change == _PREVIOUS,
    )


def _retry(key: str, start: Retry | None) -> Retry | None:
    shown = start or Retry(0)
    times = st.session_state.get(f"{key}-times", shown.times)
    with st.popover(f"Retry ×{times}" if times else "Retry", width=110, key=f"{key}-retry"):
        times = st.number_input(
            "Retries",
            0,
            MOST_RETRIES,
            shown.times,
            key=f"{key}-times",
            help="With 0, the agent keeps its own retry middleware, if it has one.",
            **KEPT,
        )
        delay = st.number_input(
            "Seconds before the first",
            0.0,
            LONGEST_WAIT,
            float(shown.delay),
            0.5,
            key=f"{key}-wait",
            **KEPT,
        )
        scope = _radio("What is retried", _SCOPES, shown.scope, f"{key}-scope")
        ending = _radio("After the last", _ENDINGS, shown.on_failure, f"{key}-ending")
    return Retry(times, delay, scope, ending) if times else None


def _radio(label: str, options: dict[T, str], start: T, key: str) -> T:
    values = list(options)
    return st.radio(label, values, values.index(start), options.__getitem__, key=key, **KEPT)


def _fault(key: str, number: int, start: Fault, models: Sequence[str]) -> Fault:
    model = _choice(
        f"Model of fault {number}",
        models,
        start.model,
        f"{key}-model",
        format_func=model_label,
        accept_new_options=True,
    )
    kinds = list(FAULTS)
    kind = _choice(
        f"Kind of fault {number}", kinds, start.kind, f"{key}-kind", format_func=FAULTS.get
    )

    def amount(unit: str, low: float, high: float, start: float) -> Any:
        value = st.number_input(
            f"{unit} of fault {number}",
            low,
            high,
            start,
            key=f"{key}-{unit}",
            width=80,
            label_visibility="collapsed",
            **KEPT,
        )
        st.caption(unit, width="content")
        return value

    seconds = amount("seconds", 0.0, LONGEST_WAIT, float(start.seconds)) if kind in TIMED else 1.0
    before = _WHEN[1] if start.first else _WHEN[2 * (start.rate is not None)]
    when = _choice(f"Calls of fault {number}", _WHEN, before, f"{key}-when", width=160)
    first = amount("a run", 1, 10_000, start.first or 1) if when == _WHEN[1] else None
    percent = round(100 * (start.rate or 0.3))
    rate = amount("%", 0, 100, percent) / 100 if when == _WHEN[2] else None
    return Fault(model or start.model, kind, first, rate, seconds)
