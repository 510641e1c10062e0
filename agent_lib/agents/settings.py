"""Settings, from `hookline.toml`, `.env` and the environment."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from dotenv import load_dotenv
from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from agent_lib.agents.section import Section
from agent_lib.agents.sign_in import SECRET_VARIABLES, SignIn
from agent_lib.records.errors import InvalidInput

SETTINGS_FILE = "hookline.toml"

_SECRET_NAME = re.compile(
    r"(api[-_]?key|access_key|secret|password|authorization|(^|[-_])token|^key)$", re.IGNORECASE
)


Input = Literal["image", "pdf", "audio", "video"]


class Limits(Section):
    message_characters: PositiveInt = 1_000_000
    attachment_bytes: PositiveInt = 20_000_000
    comparison_prompts: PositiveInt = 10_000
    model_calls: PositiveInt = 200


class ApprovalSettings(Section):
    expire_after: PositiveFloat | None = None
    """Seconds after which a pending approval is rejected."""
    webhook: SecretStr | None = None
    webhook_arguments: bool = False

    @field_validator("webhook")
    @classmethod
    def _is_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("Input should be a URL that begins with http:// or https://")
        return url


class ExportSettings(Section):
    otlp_endpoint: str | None = None
    otlp_content: bool = False


class Price(Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class ModelConfig(Section):
    """One `[models.NAME]` table."""

    model: str | None = None
    """The provider's name for the model, optionally as `provider:name`. By default, NAME."""
    provider: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: NonNegativeFloat | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    max_tokens: PositiveInt | None = None
    timeout: PositiveFloat = 120
    reasoning_effort: str | None = None
    verbosity: str | None = None
    extra_body: dict[str, Any] | None = None
    context_size: PositiveInt | None = None
    inputs: tuple[Input, ...] | None = None
    price: Price | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    """Further arguments for the provider's class. They override Hookline's defaults."""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, table: Any) -> Any:
        for name in _names_in(table):
            if _SECRET_NAME.search(name):
                raise ValueError(
                    f"'{name}' would put a key in the file. Keep the key in .env or the "
                    'environment, and name its variable: api_key_env = "MY_API_KEY"'
                )
        return table

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # Errors repeat this name, so a key pasted here by mistake must not get through.
        if name is None or name in os.environ or re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            return name
        raise ValueError("give the name of a variable, such as MY_API_KEY, not the key itself")

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("give a full URL, such as http://localhost:11434/v1")
            if "@" in parts.netloc or parts.query:
                raise ValueError("leave credentials and queries out of the URL; use api_key_env")
        return url


class TargetConfig(Section):
    """An `[agents.NAME]` table that points at the user's own code."""

    target: str
    context: dict[str, Any] | None = None
    description: str = ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HOOKLINE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    db: str = ".hookline/hookline.db"
    model: str | None = None
    """The default model: a key of `models`, or a provider's name for one."""
    models: dict[str, ModelConfig] = {}
    agents: dict[str, dict[str, Any]] = {}
    workspace: Path = Path(".hookline/workspace")
    mcp_servers: dict[str, dict[str, Any]] = {}
    weather_url: str = "https://api.open-meteo.com/v1/forecast"
    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search"
    read_only_tools: tuple[str, ...] = ()
    workers: bool = False
    """Leave runs to `hookline worker` processes. Needs Postgres."""
    shutdown_seconds: PositiveFloat = 30
    """How long a process that is told to end waits for running tools."""
    limits: Limits = Limits()
    approvals: ApprovalSettings = ApprovalSettings()
    export: ExportSettings = ExportSettings()
    sign_in: SignIn = SignIn()

    @property
    def targets(self) -> dict[str, TargetConfig]:
        """The agents that are code. The other tables of `agents` are specs."""
        tables = self.agents.items()
        return {name: TargetConfig(**table) for name, table in tables if "target" in table}


def load_settings() -> Settings:
    """Read the working directory's files. The environment wins over `.env`, and both over TOML."""
    load_env(Path(".env"))
    table = _read_toml(Path(SETTINGS_FILE))
    try:
        environment = EnvSettingsSource(Settings)()
    except SettingsError as error:
        raise InvalidInput(f"A HOOKLINE_ variable must hold JSON: {error}.") from None
    try:
        settings = Settings(**_merged(_known(table), environment))
    except ValidationError as error:
        problems = (_explain(Settings, problem, environment) for problem in error.errors())
        raise InvalidInput("\n".join(problems)) from None
    for name, agent in settings.agents.items():
        try:
            if "target" in agent:
                TargetConfig(**agent)
        except ValidationError as error:
            problem = _explain(TargetConfig, error.errors()[0], {}, f"agents.{name}.")
            raise InvalidInput(problem) from None
    return settings


def load_env(path: Path) -> None:
    """Add a dotenv file, if it exists, to the environment. Variables already set are kept."""
    try:
        load_dotenv(path, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}.") from None
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InvalidInput:
    if isinstance(error, OSError):
        return InvalidInput(f"{path} cannot be read: {error.strerror}.")
    return InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.")


def _known(table: dict[str, Any]) -> dict[str, Any]:
    """Checked ahead of validation, because `BaseSettings` takes some keywords as its options."""
    for key in table:
        if key not in Settings.model_fields:
            raise InvalidInput(f"{SETTINGS_FILE}: {key}: {_unknown(Settings, ())}.")
    for name in _names_in(table.get("sign_in")):
        if variable := SECRET_VARIABLES.get(name):
            raise InvalidInput(
                f"{SETTINGS_FILE}: '{name}' would put a secret in the file. Set {variable} in "
                ".env or the environment."
            )
    return table


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield str(name)
            yield from _names_in(inner)


def _explain(
    root: type[BaseModel], problem: ErrorDetails, environment: Any, prefix: str = ""
) -> str:
    """Where a value is wrong and why. The value is never repeated, since it may be a key."""
    path = tuple(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        reason = _unknown(root, path[:-1])
    elif problem["type"] in ("model_type", "dict_type"):
        reason = "Input should be a table"
    elif problem["type"] == "tuple_type":
        reason = "Input should be a list"
    else:
        reason = problem["msg"].removeprefix("Value error, ")
    for part in path:
        environment = environment.get(part) if isinstance(environment, dict) else environment
    if environment is not None:
        return f"HOOKLINE_{'__'.join(path).upper()}: {reason}."
    return f"{SETTINGS_FILE}: {prefix}{'.'.join(path)}: {reason}."


def _unknown(section: type[BaseModel], path: tuple[str, ...]) -> str:
    for part in path:
        if field := section.model_fields.get(part):
            kinds = (field.annotation, *get_args(field.annotation))
            sections = (k for k in kinds if isinstance(k, type) and issubclass(k, Section))
            section = next(sections, section)
    return f"unknown key. The valid keys are {', '.join(section.model_fields)}"
