import os
from pathlib import Path

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import HumanMessage, ToolMessage

from agent_lib.agents import loop
from agent_lib.agents.loading.compatible import ChatCompatible
from agent_lib.agents.models import Models
from agent_lib.agents.settings import load_settings
from agent_lib.records.errors import LoadError
from agent_lib.records.usage import MODEL_LABEL, MODEL_PRICE
from tests.support.provider import Call, Reply


def configure(toml="", **variables):
    Path("hookline.toml").write_text(toml)
    os.environ.update(variables)
    return Models(load_settings())


@pytest.fixture
def local(provider):
    def build(lines=""):
        return configure(f"[models.local]\nbase_url = '{provider.url}'\n{lines}")

    return build


def invoke(model, messages):
    return model.invoke(messages)


def stream(model, messages):
    first, *rest = model.stream(messages)
    return first + rest


def astream(model, messages):
    async def gather():
        return [chunk async for chunk in model.astream(messages)]

    first, *rest = loop.submit(gather()).result()
    return first + rest


every_way = pytest.mark.parametrize("call", [invoke, stream, astream])


def test_a_key_alone_stays_on_the_demo():
    models = configure(OPENAI_API_KEY="sk-a")
    assert models.default == "demo"
    assert models.is_scripted("demo")
    assert models.get("demo") is models.get("demo")


@pytest.mark.parametrize("name", ["qwen3:8b", "deepseek-chat", "claude-x", "gpt-5-pro"])
def test_three_variables_reach_a_compatible_service(provider, name):
    models = configure(**provider.env(name))
    assert (models.default, models.names()[0], models.is_scripted(name)) == (name, name, False)
    assert stream(models.get(name), "hi").usage_metadata["input_tokens"] == 10
    [request] = provider.requests
    assert (request.model, request.headers["authorization"]) == (name, "Bearer test-key")


def test_a_local_server_needs_no_key(provider):
    models = configure(OPENAI_BASE_URL=provider.url, HOOKLINE_MODEL="llama")
    assert models.get("llama").invoke("hi").text == "hi"


@pytest.mark.parametrize(
    ("line", "sent"), [("", "not-needed"), ("api_key_env = 'LOCAL_KEY'", "local-key")]
)
def test_a_model_with_its_own_url_gets_only_its_own_key(provider, local, line, sent):
    os.environ.update(OPENAI_API_KEY="sk-openai", LOCAL_KEY="local-key")
    local(line).get("local").invoke("hi")
    headers = provider.requests[0].headers
    assert headers["authorization"] == f"Bearer {sent}"
    assert "sk-openai" not in str(headers)


def test_parameters_reach_the_service_and_the_exported_source_sends_the_same(provider, local):
    os.environ["LOCAL_KEY"] = "local-key"
    models = local(
        "model = 'qwen'\ntemperature = 0.2\ntop_p = 0.9\nmax_tokens = 50\nverbosity = 'low'\n"
        "reasoning_effort = 'high'\nextra_body = {enable_thinking = true}\n"
        "api_key_env = 'LOCAL_KEY'\noptions = {seed = 4}"
    )
    source = models.source("local")
    assert "local-key" not in source
    for model in models.get("local"), eval(source, {"os": os, "init_chat_model": init_chat_model}):
        model.invoke("hi")
    ours, exported = provider.requests
    assert ours.headers["authorization"] == exported.headers["authorization"]
    assert ours.body == exported.body
    assert ours.body == {
        "model": "qwen",
        "messages": [{"role": "user", "content": "hi"}],
        "stream": False,
        "temperature": 0.2,
        "top_p": 0.9,
        "max_tokens": 50,
        "verbosity": "low",
        "reasoning_effort": "high",
        "enable_thinking": True,
        "seed": 4,
    }


def test_a_model_describes_itself(local):
    lines = "context_size = 8000\ninputs = ['image']\nprice = {input = 1, output = 2}"
    model = local(lines).get("local")
    assert model.metadata[MODEL_LABEL] == "local"
    assert model.metadata[MODEL_PRICE] == {"input": 1, "output": 2}
    profile = model.profile
    assert profile["max_input_tokens"] == 8000
    assert (profile["image_inputs"], profile["pdf_inputs"]) == (True, False)
    assert model.request_timeout == 120


@every_way
def test_a_failure_is_one_request(provider, local, call):
    provider.reply(Reply(status=500))
    with pytest.raises(Exception, match="failed on purpose"):
        call(local().get("local"), "hi")
    assert len(provider.requests) == 1


@pytest.mark.parametrize("call", [stream, astream])
def test_a_stream_with_no_finish_signal_fails(provider, local, call):
    provider.reply(Reply("half an", finish=None))
    with pytest.raises(IncompleteStreamError):
        call(local().get("local"), "hi")


@every_way
def test_running_totals_are_not_added_up(provider, local, call):
    provider.reply(Reply("a b c d", usage="cumulative", input_tokens=100, output_tokens=7))
    usage = call(local().get("local"), "hi").usage_metadata
    assert (usage["input_tokens"], usage["output_tokens"]) == (100, 7)


@every_way
def test_reasoning_is_kept_and_goes_back_only_to_its_author(provider, local, call):
    models = local(f"[models.other]\nbase_url = '{provider.url}'")
    provider.reply(Reply(reasoning="I should add them", tool_calls=[Call("add", id="c")]))
    reply = call(models.get("local"), "hi")
    assert reply.additional_kwargs["reasoning_content"] == "I should add them"
    for name in ("local", "other"):
        models.get(name).invoke([HumanMessage("hi"), reply, ToolMessage("3", tool_call_id="c")])
    sent = [request.messages[1].get("reasoning_content") for request in provider.requests[1:]]
    assert sent == ["I should add them", None]


def test_the_field_named_reasoning_is_kept_too(local):
    model = local().get("local")
    assert isinstance(model, ChatCompatible)
    message = {"role": "assistant", "content": "4", "reasoning": "2+2"}
    whole = model._create_chat_result({"choices": [{"message": message}]}).generations[0]
    part = model._convert_chunk_to_generation_chunk({"choices": [{"delta": message}]}, object, {})
    for generation in (whole, part):
        assert generation.message.additional_kwargs["reasoning_content"] == "2+2"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("gpt-4o", "ChatOpenAI"),
        ("o4-mini", "ChatOpenAI"),
        ("anthropic:claude-sonnet-4-5", "ChatAnthropic"),
    ],
)
def test_a_provider_is_found_from_the_name(name, kind):
    model = configure(HOOKLINE_MODEL=name, OPENAI_API_KEY="a", ANTHROPIC_API_KEY="b").get(name)
    assert (type(model).__name__, model.max_retries, model.stream_usage) == (kind, 0, True)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("model = 'gpt-4o'", "needs OPENAI_API_KEY"),
        ("model = 'gpt-4o'\napi_key_env = 'OTHER_KEY'", "needs OTHER_KEY"),
        ("model = 'llama3'", "no provider.*OPENAI_BASE_URL"),
        ("provider = 'qwen'", "unknown provider 'qwen'.*anthropic"),
        ("provider = 'upstage'", "pip install langchain-upstage"),
        ("provider = 'anthropic'\nverbosity = 'low'", "verbosity, which the provider anthropic"),
    ],
)
def test_a_real_model_that_cannot_be_built_is_an_error_and_still_the_default(lines, message):
    models = configure(f"[models.mine]\n{lines}")
    assert models.default == "mine"
    with pytest.raises(LoadError, match=message):
        models.get("mine")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(LoadError, match=r"'b'.*a, demo"):
        configure("[models.a]").get("b")


def test_the_default_finds_its_table_in_any_case():
    assert configure("[models.a]\n[models.qwen]", HOOKLINE_MODEL="Qwen").default == "qwen"
