"""Settings, from `hookline.toml`, `.env` and the environment."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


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


class ExportSettings(Section):
    otlp_endpoint: str | None = None
    otlp_content: bool = False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HOOKLINE_", env_nested_delimiter="__")

    db: str = ".hookline/hookline.db"
    read_only_tools: tuple[str, ...] = ()
    limits: Limits = Limits()
    approvals: ApprovalSettings = ApprovalSettings()
    export: ExportSettings = ExportSettings()


def load_settings() -> Settings:
    return Settings()
