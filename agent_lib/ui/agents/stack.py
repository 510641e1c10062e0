"""What an agent is made of, read from the agent itself."""

import streamlit as st
from langchain_core.language_models import BaseChatModel

from agent_lib.agents.agent import Agent
from agent_lib.records.spans import HOOKS, Hook
from agent_lib.records.usage import MODEL_LABEL
from agent_lib.tracing.blueprint import Blueprint, hooks_of, tools_of
from agent_lib.ui.palette import HOOK_LOOKS
from agent_lib.ui.shell import hookline
from agent_lib.ui.text import plain


def firing_order(blueprint: Blueprint) -> dict[Hook, list[str]]:
    """The names of the middleware on each hook. For a wrap hook, the outermost is first."""
    order = {h: [m.name for m in blueprint.middleware if h in hooks_of(m)] for h in HOOKS}
    return {h: n[::-1] if h.startswith("after") else n for h, n in order.items() if n}


def hook_order(blueprint: Blueprint, key: str = "hook-order") -> None:
    with st.container(key=key, gap="xsmall"):
        order = firing_order(blueprint)
        for hook, names in order.items():
            joint = " › " if hook.startswith("wrap") else " → "
            st.markdown(f"{HOOK_LOOKS[hook].badge}  \n{joint.join(map(plain, names))}")
        if not order:
            st.caption("No hook fires: the model and the tools run bare.")
        elif any(hook.startswith("wrap") for hook in order):
            st.caption("A → B: A fires first. A › B: A wraps B.")


def findings(agent: Agent) -> None:
    found = hookline().checks.of_agent(agent)
    for finding in found:
        show = {"error": st.error, "warning": st.warning}.get(finding.severity, st.info)
        lead = f"{finding.severity.capitalize()}, {finding.middleware or 'agent'}"
        show(plain(f"{lead}: {finding.message}"))
    if not found:
        st.caption(":material/check_circle: The checks found nothing.")


def read_only(agent: Agent, why: str) -> None:
    """An agent that is code, or that this person may not edit."""
    st.caption(why)
    parts, order = st.columns([3, 2], gap="large")
    with order:
        findings(agent)
        st.subheader("Hook order", anchor=False)
        if agent.blueprint:
            hook_order(agent.blueprint)
        else:
            st.caption("The graph was built by hand, so it has no middleware of its own.")
    with parts:
        if agent.blueprint:
            _parts(agent.blueprint)
        else:
            st.subheader("Nodes", anchor=False)
            st.markdown(plain(", ".join(n for n in agent.graph.nodes if n != "__start__")))
            if builder := getattr(agent.graph, "builder", None):
                _tools({name: tool.description for name, tool in tools_of(builder).items()})
        inner = (each for each in agent.blueprints if each is not agent.blueprint)
        for number, blueprint in enumerate(inner, 1):
            with st.expander(f"Inner agent: {plain(blueprint.name or str(number))}"):
                _parts(blueprint)
                hook_order(blueprint, f"hook-order-{number}")


def _parts(blueprint: Blueprint) -> None:
    st.subheader("Middleware", anchor=False)
    lines = [
        " ".join([f"{number}. {plain(each.name)}", *(HOOK_LOOKS[h].badge for h in hooks_of(each))])
        for number, each in enumerate(blueprint.middleware, 1)
    ]
    st.markdown("\n".join(lines) or "None.")
    st.subheader("Model", anchor=False)
    st.markdown(plain(_model_name(blueprint.arguments["model"])))
    if prompt := blueprint.arguments.get("system_prompt"):
        with st.expander("System prompt"):
            st.text(getattr(prompt, "text", prompt))
    _tools({name: tool.description for name, tool in blueprint.tools.items()})


def _tools(descriptions: dict[str, str]) -> None:
    st.subheader("Tools", anchor=False)
    first_lines = {name: text.strip().partition("\n")[0] for name, text in descriptions.items()}
    lines = [f"- **{plain(name)}**: {plain(text[:200])}" for name, text in first_lines.items()]
    st.markdown("\n".join(lines) or "None.")


def _model_name(model: BaseChatModel | str) -> str:
    if isinstance(model, str):
        return model
    label = (getattr(model, "metadata", None) or {}).get(MODEL_LABEL)
    return str(label or getattr(model, "model_name", None) or type(model).__name__)
