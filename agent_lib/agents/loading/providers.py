"""From a model's settings to the arguments of its provider's class."""

import os
import re
from dataclasses import dataclass
from importlib import import_module
from typing import Any, get_args
from urllib.parse import urlsplit

from langchain.chat_models import init_chat_model
from langchain.chat_models.base import _BUILTIN_PROVIDERS, _attempt_infer_model_provider
from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from agent_lib.agents.settings import Input, ModelConfig
from agent_lib.records.errors import LoadError
from agent_lib.records.usage import MODEL_LABEL, MODEL_PRICE

# Clients insist on a key, and without one they would send the provider's own from the environment.
NO_KEY = "not-needed"

_PARAMETERS = {"temperature", "top_p", "max_tokens", "reasoning_effort", "verbosity", "extra_body"}
_OPENAI_MODEL = re.compile(r"o\d|ft:")
_REJECTS_MAX_TOKENS = re.compile(r"o\d|gpt-[5-9](?!\d)")


@dataclass(frozen=True)
class Variable:
    """An argument that stays in the environment until the model is built."""

    name: str

    def __repr__(self) -> str:
        return f"os.environ[{self.name!r}]"


@dataclass(frozen=True)
class Recipe:
    name: str
    provider: str
    model: str
    config: ModelConfig
    arguments: dict[str, Any]
    compatible: bool
    """Whether it speaks OpenAI's protocol to a service other than OpenAI."""

    def build(self) -> BaseChatModel:
        arguments = {key: self._resolve(value) for key, value in self.arguments.items()}
        try:
            model = self._construct(arguments)
        except ValidationError as error:
            cause = without_input(error)
            raise LoadError(f"The model {self.name} is misconfigured: {cause}") from None
        except Exception as error:
            raise LoadError(f"The model {self.name} could not be set up: {error}") from error
        model.metadata = {**(model.metadata or {}), MODEL_LABEL: self.name}
        if self.config.price:
            model.metadata[MODEL_PRICE] = self.config.price.model_dump(exclude_none=True)
        if profile := self._profile():
            model.profile = {**(model.profile or {}), **profile}  # type: ignore[assignment]
        return model

    def source(self) -> str:
        arguments = {"model_provider": self.provider, **self.arguments}
        if self._plain_max_tokens and "max_tokens" in arguments:
            limit = {"max_tokens": arguments.pop("max_tokens")}
            arguments["extra_body"] = limit | arguments.get("extra_body", {})
        if profile := self._profile():
            arguments["profile"] = profile
        listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        return f"init_chat_model({self.model!r}, {listed})"

    @property
    def _plain_max_tokens(self) -> bool:
        return self.compatible and not _REJECTS_MAX_TOKENS.match(self.model)

    def _construct(self, arguments: dict[str, Any]) -> BaseChatModel:
        if self.compatible:
            # The OpenAI SDK takes a second to import, which the demo model should not pay.
            from agent_lib.agents.loading.compatible import ChatCompatible

            return ChatCompatible(
                model=self.model, plain_max_tokens=self._plain_max_tokens, **arguments
            )
        model: BaseChatModel = init_chat_model(
            self.model, model_provider=self.provider, **arguments
        )
        return model

    def _resolve(self, value: Any) -> Any:
        if not isinstance(value, Variable):
            return value
        if found := os.environ.get(value.name, "").strip():
            return found
        raise LoadError(
            f"The model {self.name} needs {value.name}. Set it in the environment or in .env."
        )

    def _profile(self) -> dict[str, Any]:
        profile: dict[str, Any] = {}
        if self.config.context_size:
            profile["max_input_tokens"] = self.config.context_size
        if self.config.inputs is not None:
            profile |= {f"{kind}_inputs": kind in self.config.inputs for kind in get_args(Input)}
        return profile


def recipe_for(name: str, config: ModelConfig) -> Recipe:
    shared = next((v for v in ("OPENAI_BASE_URL", "OPENAI_API_BASE") if os.environ.get(v)), None)
    provider, model = _identify(name, config, has_url=bool(config.base_url or shared))
    arguments: dict[str, Any] = {}
    url = config.base_url
    if url:
        arguments |= {"base_url": url, "api_key": NO_KEY}
    elif provider == "openai":
        arguments["api_key"] = Variable("OPENAI_API_KEY")
        if shared:
            url = os.environ[shared].strip()
            if not url.lower().startswith(("http://", "https://")):
                raise LoadError(f"{shared} must be a full URL, such as http://localhost:11434/v1.")
            arguments["base_url"] = Variable(shared)
            if not os.environ.get("OPENAI_API_KEY"):
                arguments["api_key"] = NO_KEY
    if config.api_key_env:
        arguments["api_key"] = Variable(config.api_key_env)
    compatible = provider == "openai" and bool(url) and urlsplit(url).hostname != "api.openai.com"
    if compatible:
        arguments["use_responses_api"] = False
    arguments |= _parameters(name, provider, config) | config.options
    return Recipe(name, provider, model, config, arguments, compatible)


def without_input(error: ValidationError) -> str:
    """The error's own text quotes its input, which for a model's client includes the key."""
    return "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())


def _identify(name: str, config: ModelConfig, *, has_url: bool) -> tuple[str, str]:
    model = config.model or name
    provider = config.provider and config.provider.replace("-", "_").lower()
    prefix, _, rest = model.partition(":")
    if rest and prefix in _BUILTIN_PROVIDERS and provider in (None, prefix):
        return prefix, rest
    if not provider:
        is_openai = has_url or _OPENAI_MODEL.match(model)
        provider = "openai" if is_openai else _attempt_infer_model_provider(model)
    if not provider:
        raise LoadError(
            f"The model {name} has no provider. For an OpenAI-compatible service, set "
            f"OPENAI_BASE_URL or the model's base_url. Otherwise write it as PROVIDER:{model}."
        )
    if provider not in _BUILTIN_PROVIDERS:
        raise LoadError(
            f"The model {name} has the unknown provider {provider!r}. For an OpenAI-compatible "
            f"service, set base_url alone. The providers are {', '.join(_BUILTIN_PROVIDERS)}."
        )
    return provider, model


def _parameters(name: str, provider: str, config: ModelConfig) -> dict[str, Any]:
    accepted = _accepted_by(name, provider)
    chosen = config.model_dump(include=_PARAMETERS, exclude_none=True)
    defaults = {
        "timeout": config.timeout,
        # Google's SDK counts attempts, and reads 0 as "use the default".
        "max_retries": 1 if provider == "google_genai" else 0,
        "stream_usage": True,
        "require_finish_signal": True,
    }
    if provider == "ollama":
        defaults["client_kwargs"] = {"timeout": config.timeout}  # type: ignore[assignment]
        if "max_tokens" in chosen:
            chosen["num_predict"] = chosen.pop("max_tokens")
    for key in [*chosen, *config.options]:
        if key not in accepted:
            raise LoadError(f"The model {name} sets {key}, which the provider {provider} lacks.")
    return {key: value for key, value in defaults.items() if key in accepted} | chosen


def _accepted_by(name: str, provider: str) -> set[str]:
    module, class_name, _ = _BUILTIN_PROVIDERS[provider]
    try:
        fields = getattr(import_module(module), class_name).model_fields
    except ImportError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise LoadError(
            f"The model {name} needs a package that is missing: pip install {package}"
        ) from error
    return {*fields, *(field.alias for field in fields.values() if field.alias)}
