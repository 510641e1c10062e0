import json
import sys
import threading
from contextlib import contextmanager

import pytest
from langchain.agents.middleware import PIIMiddleware, dynamic_prompt
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers import LangChainTracer
from langsmith import Client
from opentelemetry import trace

from agent_lib import Hookline
from agent_lib.records.errors import HooklineError, InvalidInput, NotFound
from agent_lib.tracing import outbox
from tests.support.collector import Sink, attributes
from tests.support.provider import Reply
from tests.support.stacks import build, spans_of
from tests.support.traps import DOWN, PAY, Bench, approval

EMAIL = "ada@example.com"


@dynamic_prompt
def brief(request):
    return "Be brief."


@pytest.fixture
def sink():
    with Sink() as server:
        yield server


@pytest.fixture
def bench(hookline, provider):
    return Bench(hookline, provider)


@pytest.fixture
def exporting(db, provider, sink, monkeypatch):
    """Opens a Hookline that exports to the sink. Closing it waits for what is on its way."""
    monkeypatch.setenv("HOOKLINE_EXPORT__OTLP_ENDPOINT", sink.url)

    @contextmanager
    def opened():
        with Hookline(db=db) as hookline:
            yield Bench(hookline, provider)

    return opened


def test_json_has_each_request_and_no_redacted_value_or_key(bench, hookline, provider):
    provider.reply(PAY, "好的")
    bench.load(PIIMiddleware("email"), brief, approval())
    bench.ask(f"I am {EMAIL}")
    assert EMAIL.encode() not in hookline.exports.run_json(bench.run.run_id)
    document = hookline.exports.run_json(bench.approve().run_id)
    assert EMAIL.encode() not in document
    assert b"test-key" not in document

    exported = json.loads(document)
    assert exported["run"]["answer"] == "好的"
    assert [each["role"] for each in exported["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert exported["approvals"][0]["verdict"]["decision"] == "approve"
    assert len(exported["spans"]) == len(spans_of(hookline, bench.run))
    requests = [span["model"]["request"] for span in exported["spans"] if span["model"]]
    for request, sent in zip(requests, provider.requests, strict=True):
        assert [m["text"] for m in request["messages"]] == [
            m["content"] or "" for m in sent.messages
        ]
        assert request["tools"] == sent.body["tools"]
    with pytest.raises(NotFound):
        hookline.exports.run_json("nothing")


def test_a_run_arrives_as_one_tree_in_the_genai_conventions(exporting, provider, sink, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20abc")
    provider.reply(DOWN, model="primary")
    provider.reply(Reply(tool_calls=[PAY], input_tokens=70, cached_tokens=20), model="backup")
    with exporting() as bench:
        bench.load(brief, bench.fallback(), name="clerk")
        run = bench.ask("A private question")
        stored = spans_of(bench.hookline, run)
    assert [(post.path, post.headers["authorization"]) for post in sink.posts] == [
        ("/v1/traces", "Basic abc")
    ]
    root, *spans = sink.spans
    names = {span.span_id: span.name for span in sink.spans}
    assert [(names[span.parent_span_id], span.name) for span in spans[:5]] == [
        ("invoke_agent clerk", "brief.wrap_model_call"),
        ("brief.wrap_model_call", "ModelFallbackMiddleware.wrap_model_call"),
        ("ModelFallbackMiddleware.wrap_model_call", "chat primary"),
        ("ModelFallbackMiddleware.wrap_model_call", "chat backup"),
        ("invoke_agent clerk", "execute_tool pay"),
    ]
    assert [s.start_time_unix_nano / 1e9 for s in spans] == pytest.approx(
        [span.start for span in stored], abs=1e-5, rel=0
    )
    assert attributes(root)["gen_ai.conversation.id"] == run.thread_id
    assert attributes(spans[0])["hookline.changes"] == ["set the system prompt"]
    assert spans[2].status.code == spans[2].status.STATUS_CODE_ERROR
    assert (
        attributes(spans[3]).items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "backup",
            "gen_ai.response.finish_reasons": ["tool_calls"],
            "gen_ai.usage.input_tokens": 70,
            "gen_ai.usage.cache_read.input_tokens": 20,
        }.items()
    )
    for content in (b"private question", b"Be brief", b"amount", b"Paid", b"on purpose"):
        assert content not in sink.received
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def test_content_is_sent_on_request_as_it_was_stored(exporting, provider, sink, monkeypatch):
    monkeypatch.setenv("HOOKLINE_EXPORT__OTLP_CONTENT", "true")
    provider.reply(PAY, f"Write to {EMAIL}")
    with exporting() as bench:
        bench.load(PIIMiddleware("email", apply_to_output=True))
        bench.ask(f"I am {EMAIL}")
    last = {span.name: attributes(span) for span in sink.spans}
    asked, called, result = json.loads(last["chat primary"]["gen_ai.input.messages"])
    assert asked == {
        "role": "user",
        "parts": [{"type": "text", "content": "I am [REDACTED_EMAIL]"}],
    }
    assert (called["parts"][0]["name"], result["parts"][0]["response"]) == ("pay", "Paid.")
    assert json.loads(last["execute_tool pay"]["gen_ai.tool.call.arguments"]) == {"amount": 5}
    assert EMAIL.encode() not in sink.received


@pytest.mark.both_databases
def test_a_run_that_resumes_in_another_instance_sends_no_span_twice(exporting, provider, sink):
    provider.reply(PAY)
    with exporting() as first:
        first.load(approval())
        run = first.ask()
    early = len(sink.spans)
    with exporting() as second:
        second.hookline.load(first.agent.graph)
        second.hookline.approvals.approve(run.approvals[0].id)
        stored = spans_of(second.hookline, run)
    numbers = [attributes(span).get("hookline.span.id") for span in sink.spans]
    assert 0 < early < len(numbers)
    assert [number for number in numbers if number] == [span.id for span in stored]
    ids = {span.span_id for span in sink.spans}
    assert len(ids) == len(numbers)
    assert len({span.trace_id for span in sink.spans}) == 1
    assert [span.parent_span_id for span in sink.spans if span.parent_span_id not in ids] == [b""]


def test_a_recorded_script_is_exported_too(exporting, sink):
    with exporting() as bench, bench.hookline.record():
        build(middleware=[brief]).invoke({"messages": "Hello"})
    assert "brief.wrap_model_call" in [span.name for span in sink.spans]


def test_nothing_is_sent_unless_hookline_is_told_to(provider, sink, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", sink.url)
    with Hookline(db="memory") as hookline:
        run = hookline.ask("assistant", "Hello")
        with pytest.raises(InvalidInput, match="No OTLP collector is set"):
            hookline.exports.send_otlp(run.run_id)
    assert not sink.reached.is_set()


def test_a_collector_that_is_down_costs_one_warning(exporting, monkeypatch, caplog):
    with Sink() as gone:
        monkeypatch.setenv("HOOKLINE_EXPORT__OTLP_ENDPOINT", gone.url)
    with exporting() as bench:
        bench.load()
        assert [bench.ask().status for _ in range(3)] == ["completed"] * 3
    (warning,) = [record.getMessage() for record in caplog.records]
    assert f"{gone.url}/v1/traces could not be reached" in warning


def test_a_collector_that_hangs_holds_up_neither_runs_nor_closing(exporting, sink, monkeypatch):
    monkeypatch.setattr(outbox, "CLOSING_SECONDS", 0.1)
    sink.open.clear()
    with exporting() as bench:
        bench.load()
        bench.ask()
        assert sink.reached.wait(60)
        assert bench.ask().status == "completed"
    assert sink.posts == []
    sink.status = 400
    sink.open.set()
    for thread in threading.enumerate():
        if thread.name == "hookline-otlp":
            thread.join()


def test_what_a_collector_refused_can_be_sent_later_and_only_once(bench, hookline, sink):
    bench.load()
    run_id = bench.ask().run_id
    sink.status = 401
    with pytest.raises(HooklineError, match="answered with HTTP 401"):
        hookline.exports.send_otlp(run_id, sink.url)
    sink.status = 200
    assert hookline.exports.send_otlp(run_id, f"{sink.url}/") == len(sink.spans) == 2
    assert hookline.exports.send_otlp(run_id, f"{sink.url}/v1/traces") == 0
    assert hookline.exports.send_otlp(run_id, sink.url, again=True) == 2
    assert sink.spans[:2] == sink.spans[2:]


@pytest.mark.parametrize(
    "endpoint",
    ["localhost:4318", "http://me:hunter2@127.0.0.1:1", "http://127.0.0.1:1?k=hunter2", "http://["],
)
def test_a_bad_endpoint_is_refused_without_being_repeated(hookline, endpoint):
    with pytest.raises(InvalidInput, match="must be a URL like") as refusal:
        hookline.exports.send_otlp("any", endpoint)
    assert "hunter2" not in str(refusal.value)


def test_without_the_extra_runs_work_and_the_log_says_what_to_install(
    exporting, monkeypatch, caplog
):
    monkeypatch.delitem(sys.modules, "agent_lib.tracing.otlp", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with exporting() as bench:
        bench.load()
        assert bench.ask().status == "completed"
    assert "pip install '.[otel]'" in caplog.text


class Events(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_chat_model_start(self, *_, **options):
        self.seen.append("model")

    def on_tool_end(self, output, **options):
        self.seen.append(output.content)


@pytest.mark.parametrize("how", ["ask", "record"])
def test_langsmith_and_a_callback_keep_working(hookline, sink, how):
    client = Client(sink.url, api_key="test", auto_batch_tracing=False, info={})
    events = Events()
    tracer = LangChainTracer(client=client, project_name="test")
    graph = build(middleware=[brief]).with_config(callbacks=[tracer, events])
    if how == "ask":
        run = hookline.ask(hookline.load(graph), "Hello")
    else:
        with hookline.record() as run_ids:
            graph.invoke({"messages": "Hello"})
        run = hookline.runs.get(run_ids[0])
    tracer.wait_for_futures()
    client.close()
    traced = [json.loads(post.body).get("name") for post in sink.posts if post.path == "/runs"]
    assert events.seen == ["model", "3", "model"]
    assert [traced.count(name) for name in ("Adder", "add", "brief.wrap_model_call")] == [2, 1, 2]
    assert [span.kind for span in spans_of(hookline, run)] == [
        "hook", "model", "tool", "hook", "model",
    ]  # fmt: skip
