from pathlib import Path

import pytest

from agent_lib.records.errors import LoadError

START = "Path('ran').touch()\ngraph = create_agent(model)\nHI = {'messages': ['hi']}\n"


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("result = graph.invoke(HI)", 5),
        ("print(graph.with_config(tags=[]).invoke(HI)['messages'][-1])", 5),
        ("for chunk in graph.stream(HI): print(chunk)", 5),
        ("[graph.invoke(q) for q in [HI]]", 5),
        ("try:\n graph.batch([HI])\nexcept Exception: pass", 6),
        ("asyncio.run(graph.ainvoke(HI))", 5),
        ("def main():\n graph.invoke(HI)\nmain()", 7),
        ("def ask(agent): agent.invoke(HI)\ndef main(): ask(graph)\nmain()", 7),
        ("def make(): return create_agent(model)\nmake().invoke(HI)", 6),
        ("async def main():\n async for _ in graph.astream(HI): ...\nasyncio.run(main())", 7),
        ("while True:\n if input() == 'q': break\n else: graph.invoke(HI)", 7),
        ("b = StateGraph(MessagesState)\nother = b.compile()\nother.invoke(HI)", 7),
        ("from sibling import inner\ninner.invoke(HI)", 6),
    ],
)
def test_a_visible_invocation_is_refused_before_anything_runs(write, registry, code, line):
    write("sibling.py", "inner = create_agent(model)")
    write("a.py", START + code)
    with pytest.raises(LoadError, match=f'a.py, line {line}, .*if __name__ == "__main__"'):
        registry.load("a.py:graph")
    assert not Path("ran").exists()


def test_an_imported_file_s_invocation_is_blamed_on_that_file(write, registry):
    write("sibling.py", START + "graph.invoke(HI)")
    write("a.py", "from sibling import graph")
    with pytest.raises(LoadError, match=r"sibling\.py, line 5"):
        registry.load("a.py:graph")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("[graph][0].invoke(HI)", 5),
        ("if HI:\n graph.invoke(HI)", 6),
        ("try:\n getattr(graph, 'invoke')(HI)\nexcept BaseException: pass", 6),
        ("asyncio.run([graph][0].ainvoke(HI))", 5),
        ("def graph(g=graph):\n g.invoke(HI)", 6),
        ("async def graph(g=graph):\n await g.ainvoke(HI)", 6),
        (
            "from concurrent.futures import ThreadPoolExecutor as Pool\n"
            "with Pool() as pool: pool.submit(lambda: graph.invoke(HI)).result()",
            6,
        ),
    ],
)
def test_a_hidden_invocation_is_stopped_before_the_model(write, registry, provider, code, line):
    write("a.py", START + code)
    with pytest.raises(LoadError, match=f"a.py, line {line}, .*__main__"):
        registry.load("a.py:graph")
    assert provider.requests == []


@pytest.mark.parametrize(
    "code",
    [
        "if __name__ == '__main__':\n graph.invoke(HI)",
        "def main(): graph.invoke(HI)\nif __name__ == '__main__': main()",
        "from langchain_core.prompts import PromptTemplate as P\n"
        "prompt = P.from_template('{a}')\nprompt.invoke({'a': 1})",
        "def check(graph): graph.invoke('hi')\ncheck(model)",
        "def make(smoke=False):\n if smoke: graph.invoke(HI)\nmake()",
        "later = lambda: graph.invoke(HI)",
        "@tool\ndef ask() -> str:\n 'Ask.'\n return graph.invoke(HI)",
        "def chat():\n yield from graph.stream(HI)\nlater = chat()",
        "def again(n):\n return again(n - 1) if n else 0\nagain(2)",
    ],
)
def test_harmless_code_loads_and_the_graph_runs_afterwards(write, registry, code):
    write("a.py", START + code)
    graph = registry.load("a.py:graph").graph
    assert graph.invoke({"messages": ["hi"]})["messages"][-1].text == "hi"
