"""The form that sets up a comparison, and says what it will do before it does."""

from dataclasses import replace
from typing import Any

import streamlit as st

from agent_lib.api.runs import DEFAULT_AGENT
from agent_lib.api.traces import RunFilter
from agent_lib.records import formats
from agent_lib.records.comparisons import MOST_AT_ONCE, MOST_REPEATS, Choices, Contender, Plan
from agent_lib.records.errors import HooklineError, NotFound
from agent_lib.records.runs import Run
from agent_lib.records.wording import excerpt
from agent_lib.runs.comparison.demo import DEMO_PLAN
from agent_lib.ui import links, shell
from agent_lib.ui.compare import rows, saved
from agent_lib.ui.compare.rows import KEPT
from agent_lib.ui.text import plain

_TYPED, _FILE, _TURN = "A prompt", "A file of prompts", "A past turn"
_RECENT_TURNS = 50
_PREVIEWED = 200


def show(run_id: str | None) -> None:
    hookline = shell.hookline()
    try:
        source = hookline.runs.get(run_id) if run_id else None
    except NotFound as error:
        st.warning(f"{plain(str(error))} It may have been deleted. Choose another input below.")
        source = None
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Compare", anchor=False)
        agent = _agent(source)
        saved.show()
    choices = hookline.comparisons.choices(agent)
    if not source and agent == DEFAULT_AGENT and hookline.agents.is_scripted(choices.own_models[0]):
        _offer_demo()
    # The form comes back as it was last run, since a comparison is seldom the last of its kind.
    plan = st.session_state.get(f"compare-last-{agent}") or Plan(_suggested(choices))
    plan = replace(plan, **_input(agent, source))

    st.markdown(
        "**Contenders** &nbsp; :small[:gray[The first model replaces the agent's primary. Any "
        "more are its fallbacks, in order. With no more, the agent keeps its own.]]"
    )
    contenders = rows.contenders(agent, choices, plan.contenders)
    st.markdown("**Faults to inject** &nbsp; :small[:gray[See what happens when a model fails.]]")
    used = [*(name for each in contenders for name in each.models), *choices.own_models]
    faults = rows.faults(agent, list(dict.fromkeys(used)), plan.faults)
    _launcher(agent, choices, replace(plan, contenders=contenders, faults=faults))


def _offer_demo() -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            "**See it with no key.** Four set-ups of scripted models, while the primary is rate "
            "limited half of the time."
        )
        label = f"Run the scripted demo ({DEMO_PLAN.runs} runs)"
        if st.button(label, "compare-demo", icon=":material/play_arrow:"):
            _start(DEFAULT_AGENT, DEMO_PLAN)


def _agent(source: Run | None) -> str:
    launched = shell.launch().agent
    names = shell.hookline().agents.names()
    if source and (source.agent in names or source.origin != "recorded"):
        return source.agent
    st.caption("Agent", width="content")
    index = names.index(launched) if launched in names else 0
    return st.selectbox(
        "Agent",
        names,
        index,
        key="compare-agent",
        width=280,
        label_visibility="collapsed",
        persist_state="session",
    )


def _suggested(choices: Choices) -> tuple[Contender, ...]:
    is_scripted, primary = shell.hookline().agents.is_scripted, choices.own_models[0]
    others = (m for m in choices.models if m != primary and is_scripted(m) == is_scripted(primary))
    if other := next(others, None):
        return Contender((primary,)), Contender((other,))
    return Contender(), Contender(without=next(iter(choices.middleware), None))


def _input(agent: str, source: Run | None) -> dict[str, Any]:
    if source:
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**A past turn** of {plain(source.agent)}, from the state it began in")
                links.timeline(source.run_id).show("Timeline")
                links.compare().show("Use another input", icon=":material/close:")
            st.text(source.prompt)
        return {"prompts": (), "source_run_id": source.run_id}
    kind = st.segmented_control(
        "Input",
        (_TYPED, _FILE, _TURN),
        default=_TYPED,
        required=True,
        key="compare-input",
        label_visibility="collapsed",
        **KEPT,
    )
    if kind == _TURN:
        return {"prompts": (), "source_run_id": _past_turn(agent)}
    if kind == _FILE:
        return {"prompts": _from_file(), "source_run_id": None}
    text = st.text_area(
        "Prompt",
        key="compare-prompt",
        height=68,
        placeholder="What every contender is asked",
        label_visibility="collapsed",
        **KEPT,
    )
    return {"prompts": (text,) if text.strip() else (), "source_run_id": None}


def _past_turn(agent: str) -> str | None:
    found = shell.hookline().traces.find(RunFilter(agent=agent, origin="chat"), limit=_RECENT_TURNS)
    if not found:
        st.info("This agent has no turns yet. Chat with it first, or type a prompt.")
        return None
    labels = {r.run_id: f"{excerpt(r.prompt, 90)} · {formats.moment(r.started_at)}" for r in found}
    older = "For an older turn, choose Compare on its answer or its timeline."
    return st.selectbox(
        "Turn",
        labels,
        format_func=labels.__getitem__,
        help=older,
        key=f"compare-turn-{agent}",
        persist_state="session",
    )


def _keep_file() -> None:
    """An uploader is emptied whenever it leaves the page."""
    st.session_state["compare-file"] = st.session_state["compare-upload"]


def _from_file() -> tuple[str, ...]:
    with st.container(horizontal=True):
        label = "CSV, JSON Lines, or text with one prompt a line"
        shown_file = st.file_uploader(label, key="compare-upload", on_change=_keep_file)
        column = st.text_input(
            "Column or key", placeholder="prompt", width=150, key="compare-column", **KEPT
        )
        encoding = st.text_input(
            "Encoding", placeholder="Unicode", width=110, key="compare-encoding", **KEPT
        )
    if (file := st.session_state.get("compare-file")) is None:
        return ()
    if shown_file is None:
        st.caption(f"From {plain(file.name)}, until you choose another file.")
    try:
        prompts = shell.hookline().comparisons.read_prompts(
            file.getvalue(), file.name, column=column or None, encoding=encoding.strip() or None
        )
    except HooklineError as error:
        shell.show_error(error)
        return ()
    shown = [excerpt(prompt, 300) for prompt in prompts[:_PREVIEWED]]
    heading = formats.count(len(prompts), "prompt")
    st.dataframe({heading: shown}, height=min(35 * len(shown) + 38, 178), alt="The prompts read")
    return prompts


def _launcher(agent: str, choices: Choices, plan: Plan) -> None:
    hookline, launch = shell.hookline(), shell.launch()
    notice = st.container()
    bar = st.container(horizontal=True, vertical_alignment="center")
    button = bar.container(width="content")
    with bar.popover("Options", icon=":material/tune:"):
        emulators = [None, *choices.models]

        def kept(name: str) -> dict[str, Any]:
            return {"key": f"compare-options-{agent}-{name}", **KEPT}

        plan = replace(
            plan,
            repeats=st.number_input(
                "Repeats of each prompt", 1, MOST_REPEATS, plan.repeats, **kept("repeats")
            ),
            at_once=st.number_input(
                "Runs at once", 1, MOST_AT_ONCE, plan.at_once, **kept("at-once")
            ),
            seed=st.number_input("Seed of the faults' rates", value=plan.seed, **kept("seed")),
            emulator=st.selectbox(
                "Tools that are not run get",
                emulators,
                emulators.index(plan.emulator) if plan.emulator in emulators else 0,
                lambda m: f"A result made up by {rows.model_label(m)}" if m else "“Not executed”",
                **kept("emulator"),
            ),
        )
    launched = agent == launch.agent and not plan.source_run_id
    plan = replace(
        plan, context=launch.context if launched else None, state=launch.state if launched else None
    )
    has_input = bool(plan.prompts or plan.source_run_id)
    try:
        lineup = hookline.comparisons.preview(
            agent, plan if has_input else replace(plan, prompts=("?",))
        )
    except HooklineError as error:
        with notice:
            shell.show_error(error)
        button.button("Run", icon=":material/play_arrow:", type="primary", disabled=True)
        return
    notice.info(_side_effects(plan, lineup.contained), icon=":material/shield:")
    factors = [(len(plan.prompts) or 1, "prompt"), (len(plan.contenders), "contender")]
    factors += [(plan.repeats, "repeat")] * (plan.repeats > 1)
    bar.caption(" × ".join(formats.count(*factor) for factor in factors))
    # It stays enabled with no prompt, because a text area reports its text only once it is left.
    label = f"Make {formats.count(plan.runs, 'run')}"
    if button.button(label, "compare-start", icon=":material/play_arrow:", type="primary"):
        if has_input:
            st.session_state[f"compare-last-{agent}"] = plan
            _start(agent, plan)
        st.warning("Give the contenders a prompt, a file or a past turn first.")


def _side_effects(plan: Plan, contained: list[str]) -> str:
    running = plain(", ".join([*shell.hookline().comparisons.read_only_tools(), *contained]))
    result = "a made-up result" if plan.emulator else "“not executed”"
    sentences = [
        "**Hooks run, and real models are called and billed.** Threads, memories and the "
        "approvals queue are left alone.",
        "A tool call that matches the past turn gets its result." * bool(plan.source_run_id),
        f"These tools really run: {running}. Other calls" if running else "Tool calls",
        f"get {result}, unless you list the tool in `read_only_tools`.",
    ]
    return " ".join(filter(None, sentences))


def _start(agent: str, plan: Plan) -> None:
    started = shell.hookline().comparisons.start(agent, plan)
    rows.forget()
    links.compare(comparison=started.id).open()
