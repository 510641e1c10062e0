"""A spec as a Python script."""

import sys
from itertools import groupby

from agent_lib.agents.recipe import Call, Script
from agent_lib.agents.specs.spec import AgentSpec

_TEMPLATE = '''\
"""An agent exported from Hookline. Run it with `python FILE "your message"`, or open it with
`hookline serve --agent FILE:agent`. Keys come from the environment.
"""

{imports}

{names}
agent = {agent}


{async_}def main(message):
    graph = agent.copy({{"checkpointer": InMemorySaver(), "store": InMemoryStore()}})
    config = {{"configurable": {{"thread_id": "1"}}}}
    state = {invoke}({{"messages": [("user", message)]}}, config, context={{}})
    while pauses := state.get("__interrupt__"):
        decisions = {{pause.id: decide(pause.value) for pause in pauses}}
        state = {invoke}(Command(resume=decisions), config, context={{}})
    print(state.get("structured_response") or state["messages"][-1].text)


def decide(request):
    if "action_requests" in request:
        return {{"decisions": [decide(action) for action in request["action_requests"]]}}
    answer = input(f"Run {{request['name']}} with {{request['args']}}? [y/N] ")
    return {{"type": "approve" if answer.strip().lower() == "y" else "reject"}}


if __name__ == "__main__":
    {main}
'''
_RUNNER_IMPORTS = {
    ("sys", ""),
    ("langgraph.checkpoint.memory", "InMemorySaver"),
    ("langgraph.store.memory", "InMemoryStore"),
    ("langgraph.types", "Command"),
}


def script_of(spec: AgentSpec, recipe: Call) -> str:
    script = Script()
    agent = script.write(recipe, lead=len("agent = "))
    main = 'main(" ".join(sys.argv[1:]) or input("You: "))'
    # MCP tools are async only.
    awaits = any(entry.type == "mcp" for entry in spec.middleware)
    return _TEMPLATE.format(
        imports=_imports(
            script.imports | _RUNNER_IMPORTS | ({("asyncio", "")} if awaits else set())
        ),
        names="".join(f"{name} = {code}\n" for code, name in script.names.items()),
        agent=agent,
        async_="async " * awaits,
        invoke="await graph.ainvoke" if awaits else "graph.invoke",
        main=f"asyncio.run({main})" if awaits else main,
    )


def _imports(imports: set[tuple[str, str]]) -> str:
    sections: list[list[str]] = [[], [], []]
    for module, pairs in groupby(sorted(imports), key=lambda pair: pair[0]):
        names = [name for _, name in pairs]
        line = f"from {module} import {', '.join(names)}" if any(names) else f"import {module}"
        if len(line) > 100:
            line = "\n    ".join([f"from {module} import (", *(f"{n}," for n in names)]) + "\n)"
        package = module.partition(".")[0]
        section = 0 if package in sys.stdlib_module_names else 2 if package == "agent_lib" else 1
        sections[section].append(line)
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
