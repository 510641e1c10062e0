import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    wrap_model_call,
)
from langchain_core.caches import InMemoryCache

from agent_lib.agents.demo import demo_model
from agent_lib.records.comparisons import FAULTS, Contender, Fault, Retry
from agent_lib.records.errors import InvalidInput
from agent_lib.runs.comparison.scores import cautions
from tests.support.provider import Reply

LONG = "one two three four five six seven"
REAL = {
    "429": Reply(status=429),
    "500": Reply(status=500),
    "401": Reply(status=401),
    "timeout": Reply(LONG, gate=threading.Event()),
    "drop": Reply(LONG, drop_after=3),
    "early-end": Reply(LONG, finish=None),
    "overflow": Reply(status=400, error="prompt is too long", error_code="context_length_exceeded"),
}
ORDERS = {
    "fallback, retry": lambda fallback: [fallback, retry()],
    "fallback, retry that raises": lambda fallback: [fallback, retry(on_failure="error")],
    "retry, fallback": lambda fallback: [retry(), fallback],
}
SCRIPTED_ALONE = Contender(("demo-backup",), without="ModelFallbackMiddleware")


def retry(**options):
    return ModelRetryMiddleware(initial_delay=0, **options)


@wrap_model_call
async def async_only(request, handler):
    return await handler(request)


def rungs(result):
    return [(attempt.model, attempt.status, attempt.cause) for attempt in result.trial.ladder]


def error_types(hookline, result):
    spans = hookline.traces.get(result.run.run_id).spans
    return [span.error.partition(":")[0] for span in spans if span.model and span.error]


def received(provider):
    models = [request.model for request in provider.requests]
    provider.requests.clear()
    return models


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", REAL)
def test_attempts_equal_requests_and_an_injected_fault_acts_as_the_real_one(
    hookline, provider, compare, kind, order
):
    def graph(**settings):
        primary = provider.model("primary", require_finish_signal=True, **settings)
        fallback = ModelFallbackMiddleware(provider.model("backup"))
        return create_agent(primary, middleware=ORDERS[order](fallback))

    contenders = Contender(), SCRIPTED_ALONE
    provider.respond(lambda request: LONG)
    fault = Fault("primary", kind, seconds=0)
    injected = compare(graph(), contenders=contenders, faults=(fault,)).results[0]
    assert received(provider) == [a.model for a in injected.trial.ladder if a.sent]

    provider.respond(lambda request: REAL[kind], model="primary")
    impatient = graph(timeout=0.3) if kind == "timeout" else graph()
    real = compare(impatient, contenders=contenders).results[0]
    assert received(provider) == [attempt.model for attempt in real.trial.ladder]

    retried = kind not in ("401", "overflow") and order != "retry, fallback"
    swallowed = retried and order == "fallback, retry"
    expected = ["primary"] * (3 if retried else 1) + ["backup"] * (not swallowed)
    assert [attempt.model for attempt in real.trial.ladder] == expected
    assert rungs(injected) == rungs(real)
    assert error_types(hookline, injected) == error_types(hookline, real)
    for result in (injected, real):
        assert result.trial.measures.outcome == ("error as answer" if swallowed else "answered")
        assert result.trial.measures.fell_back is not swallowed
    failures = [attempt for attempt in injected.trial.ladder if attempt.status == "error"]
    assert all(a.injected == (kind,) and "injected" in a.error for a in failures)
    assert not any(attempt.injected for attempt in real.trial.ladder)


@pytest.mark.parametrize("settings", [{}, {"disable_streaming": True}])
@pytest.mark.parametrize("stack", [[], [async_only]], ids=["sync", "async"])
def test_each_fault_reaches_async_and_unstreamed_models(provider, compare, stack, settings):
    primary = provider.model("primary", require_finish_signal=True, **settings)
    graph = create_agent(
        primary, middleware=[*stack, ModelFallbackMiddleware(provider.model("backup"))]
    )
    provider.respond(lambda request: LONG)
    for kind in REAL:
        faults = Fault("primary", kind, seconds=0), Fault("demo-backup", kind, seconds=0)
        report = compare(graph, contenders=(Contender(), SCRIPTED_ALONE), faults=faults)
        own, scripted = report.results
        assert [(a.model, a.injected) for a in own.trial.ladder] == [
            ("primary", (kind,)),
            ("backup", ()),
        ]
        assert own.run.answer == LONG
        assert scripted.trial.measures.outcome == ("cut off" if kind == "early-end" else "failed")


def test_a_clients_own_retries_are_attempts_too(provider, compare):
    graph = create_agent(provider.model("primary", max_retries=2))
    provider.reply(Reply(status=500), "Fine")
    result = compare(graph, faults=(Fault("primary", "429", first=1),)).results[0]

    ladder = result.trial.ladder
    assert [(a.cause, a.by_client, a.injected, a.sent) for a in ladder] == [
        ("429", True, ("429",), False),
        ("500", True, (), True),
        (None, False, (), True),
    ]
    assert len(provider.requests) == 2
    assert all(attempt.waited > 0 for attempt in ladder[:2])
    assert (result.run.answer, result.trial.measures.usage.input_tokens) == ("Fine", 10)


def test_latency_delays_a_request_and_past_the_clients_timeout_fails_it(provider, compare):
    slow = (Fault("mock", "latency", seconds=0.2),)
    [attempt] = compare(create_agent(provider.model()), faults=slow).results[0].trial.ladder
    assert (attempt.status, attempt.injected, attempt.sent) == ("ok", ("latency",), True)
    assert attempt.seconds >= 0.2
    assert received(provider) == ["mock"]

    result = compare(create_agent(provider.model(timeout=0.1)), faults=slow).results[0]
    assert (result.run.failure, received(provider)) == ("timeout", [])
    assert "injected" in result.run.error


def test_an_early_end_that_the_model_accepts_is_not_counted_as_an_answer(provider, compare):
    cache = InMemoryCache()
    graph = create_agent(provider.model(cache=cache))
    report = compare(graph, LONG, faults=(Fault("mock", "early-end"),))
    assert report.results[0].run.answer == "one two three "
    assert (report.scores[0].answered, report.scores[0].outcomes) == (0, {"cut off": 1})
    assert "require_finish_signal" in next(cautions(report.comparison, report.scores))
    assert not cache._cache


def test_faults_belong_to_one_run_and_leave_the_model_as_it_was(hookline, provider, compare):
    model = provider.model("primary")
    graph, before = create_agent(model), set(vars(model))
    contenders = Contender(), Contender(retry=Retry(2, delay=0))
    fault = Fault("primary", "500", first=2)
    report = compare(graph, "a", "b", "c", contenders=contenders, faults=(fault,), at_once=6)
    assert [(s.answered, s.attempts, s.failures) for s in report.scores] == [(0, 3, 3), (3, 9, 6)]
    assert not set(vars(model)) - before & {"_stream", "_generate"}
    assert hookline.ask(hookline.load(graph), "Still here").answer == "Still here"


def test_a_rate_hits_the_same_calls_for_each_contender_and_seed(provider, compare):
    graph = create_agent(provider.model("primary"))
    contenders = Contender(), Contender(("primary",))

    def failed(seed):
        fault = Fault("primary", "429", rate=0.5)
        report = compare(graph, contenders=contenders, faults=(fault,), repeats=12, seed=seed)
        outcomes = [result.run.status == "failed" for result in report.results]
        assert outcomes[::2] == outcomes[1::2]
        return outcomes

    first = failed(1)
    assert 0 < sum(first) < len(first)
    assert failed(1) == first != failed(2)


def test_a_fault_finds_a_model_that_a_router_chose_and_the_result_names_the_router(
    provider, compare
):
    @wrap_model_call
    def route(request, handler):
        return handler(request.override(model=provider.model("routed")))

    graph = create_agent(provider.model("primary"), middleware=[route])
    contenders = Contender(("demo",)), Contender(("demo", "primary"))
    faults = Fault("routed", "500"), Fault("rooted", "500")
    report = compare(graph, contenders=contenders, faults=faults)
    assert [rungs(result) for result in report.results] == [
        [("routed", "error", "500")],
        [("routed", "error", "500"), ("primary", "ok", None)],
    ]
    said = list(cautions(report.comparison, report.scores))
    assert "demo: route overrode the model in 1 of 1 run, so it is not ranked." in said
    assert "No call to rooted met its injected fault." in said


def test_a_fault_finds_a_model_that_a_hook_streams(provider, compare):
    helper = provider.model("helper")

    class Consult(AgentMiddleware):
        def __init__(self):
            self.helper = helper

        def before_model(self, state, runtime):
            list(self.helper.stream("Hi"))

    graph = create_agent(demo_model(), middleware=[Consult()])
    result = compare(graph, faults=(Fault("helper", "401"),)).results[0]
    assert (result.run.failure, rungs(result)) == ("auth", [("helper", "error", "401")])


def test_a_fault_on_no_contenders_model_is_refused(provider, compare):
    with pytest.raises(InvalidInput, match=r"'primry'.*They use: primary, demo-backup"):
        compare(create_agent(provider.model("primary")), faults=(Fault("primry", "429"),))


class AnthropicHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        usage = {"input_tokens": 3, "output_tokens": 7}
        message = {"id": "m", "role": "assistant", "model": "claude", "content": [], "usage": usage}
        deltas = ({"type": "text_delta", "text": f"{word} "} for word in LONG.split())
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(
            "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        )


def test_anthropics_client_raises_its_own_errors(hookline, compare):
    from langchain_anthropic import ChatAnthropic

    with ThreadingHTTPServer(("127.0.0.1", 0), AnthropicHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        model = ChatAnthropic(
            model="claude",
            base_url=f"http://127.0.0.1:{server.server_port}",
            api_key="test-key",
            max_retries=0,
            require_finish_signal=True,
        )
        graph, raised = create_agent(model), {}
        for kind in FAULTS:
            report = compare(graph, "Say hi", faults=(Fault("claude", kind, seconds=0),))
            raised[kind] = error_types(hookline, report.results[0])
        server.shutdown()
    assert raised == {
        "429": ["AnthropicRateLimitError"],
        "500": ["AnthropicAPIError"],
        "401": ["AnthropicAuthenticationError"],
        "timeout": ["AnthropicTimeoutError"],
        "latency": [],
        "drop": ["AnthropicConnectionError"],
        "early-end": ["IncompleteStreamError"],
        "overflow": ["AnthropicContextOverflowError"],
    }
