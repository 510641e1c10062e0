"""What every catalogue entry is made of."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from agent_lib.agents.recipe import Call, Source

if TYPE_CHECKING:
    from agent_lib.agents.catalogue.scope import Scope

_EXTRAS = {
    "anthropic": "langchain_anthropic",
    "deepagents": "deepagents",
    "mcp": "langchain_mcp_adapters",
}


@dataclass(frozen=True)
class Choice:
    """Marks a field whose valid values depend on the configuration, or on the rest of the spec."""

    among: Literal["models", "tools", "built-in tools", "MCP servers", "context fields"]
    inherited: bool = False
    """Whether subagents inherit the entry, so that it may name their tools too."""


Model = Annotated[str, Choice("models"), Field(description="A configured or scripted model.")]
OwnModel = Annotated[
    str | None, Choice("models"), Field(description="By default, the agent's model.")
]
Tools = Annotated[list[str], Choice("tools")]
InheritedTools = Annotated[list[str], Choice("tools", inherited=True)]
Text = Annotated[str, Field(pattern=r"\S")]
Prose = Annotated[str, Field(pattern=r"\S", json_schema_extra={"format": "prose"})]
OwnProse = Annotated[
    str | None,
    Field(description="By default, the library's.", json_schema_extra={"format": "prose"}),
]


def _from_json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None


OR_JSON_TEXT = BeforeValidator(_from_json)
"""For a nested value, which is easier to paste as JSON than to write in TOML or in widgets."""


class Problem(ValueError):
    """A field's value that does not work with the rest of the spec, or with the configuration."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}. The valid keys are {', '.join(known)}")
        return table

    @classmethod
    def choices(cls) -> dict[str, Choice]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, Choice)}


class Entry(Options):
    """One middleware in a spec. A subclass's docstring is its summary in the page."""

    title: ClassVar[str]
    extra: ClassVar[str | None] = None
    """The package extra that it needs."""
    example: ClassVar[dict[str, Any]] = {}
    """The options that the page starts it with."""

    type: str

    @classmethod
    def missing_extra(cls) -> str | None:
        if cls.extra is None or find_spec(_EXTRAS[cls.extra]):
            return None
        return f"{cls.title} needs an extra: pip install '.[{cls.extra}]' in Hookline's clone"

    def recipe(self, scope: "Scope") -> Call | Source | None:
        """None if the entry adds nothing to the stack in this scope."""
        raise NotImplementedError

    def added_tools(self, scope: "Scope") -> dict[str, bool]:
        """The tools that it adds, and whether each needs approval."""
        return {}

    def added_state(self) -> tuple[str, ...]:
        return ()

    def gated_tools(self) -> list[str]:
        """Tools that it holds for approval."""
        return []

    def subagent_tools(self) -> list[str]:
        return []

    def for_subagent(self, scope: "Scope", tools: list[str]) -> Call | None:
        """What a subagent with those tools inherits from it."""
        return None

    def options(self, *but: str) -> dict[str, Any]:
        """The fields that are set, for those named as the middleware's own arguments are."""
        return self.model_dump(exclude={"type", *but}, exclude_none=True)
