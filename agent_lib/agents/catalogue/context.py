"""Entries that shape what the model is sent."""

from string import Formatter
from typing import Annotated, Any, ClassVar, Literal, Self

from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
)
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from agent_lib.agents.catalogue.entry import Entry, OwnModel, OwnProse, Problem, Prose, Tools
from agent_lib.agents.catalogue.scope import Scope
from agent_lib.agents.middleware import DeleteMessages, DynamicPrompt, TrimMessages, count_tokens
from agent_lib.agents.middleware.history import Unit
from agent_lib.agents.middleware.prompt import PLACEHOLDER
from agent_lib.agents.recipe import Call


class Summarization(Entry):
    """Replaces older messages with a summary once the conversation is long."""

    title = "Summarization"
    example: ClassVar[dict[str, Any]] = {"trigger_tokens": 4000}
    type: str = "summarization"
    model: OwnModel = None
    trigger_messages: PositiveInt | None = None
    """Summarize at this many messages. Set at least one trigger."""
    trigger_tokens: PositiveInt | None = None
    """Summarize at this many tokens, as estimated."""
    trigger_fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """Summarize at this share of the model's context size."""
    trigger_on: Literal["any", "all"] = "any"
    """Whether one trigger is enough."""
    keep: PositiveFloat = 6
    """How much of the end stays as it is."""
    keep_unit: Literal["messages", "tokens", "fraction"] = "messages"
    summary_prompt: OwnProse = None
    """It must hold `{messages}`. By default, the library's."""
    trim_tokens_to_summarize: PositiveInt | None = None
    """Summarize only this many tokens and drop what is older. By default, nothing is dropped."""

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if not self._triggers():
            raise ValueError("set trigger_messages, trigger_tokens or trigger_fraction")
        if self.keep > 1 if self.keep_unit == "fraction" else self.keep % 1:
            raise ValueError("keep must be a whole number, or at most 1 for a fraction")
        if self.keep >= self._triggers().get(self.keep_unit, self.keep + 1):
            raise ValueError(f"keep must be less than trigger_{self.keep_unit}")
        if self.summary_prompt is not None and _fields(self.summary_prompt) != {"messages"}:
            raise ValueError("summary_prompt must hold {messages}. Double any other brace: {{ }}")
        return self

    def _triggers(self) -> dict[str, float]:
        sizes = {
            unit: getattr(self, f"trigger_{unit}") for unit in ("messages", "tokens", "fraction")
        }
        return {unit: size for unit, size in sizes.items() if size}

    def recipe(self, scope: Scope) -> Call:
        triggers, model = self._triggers(), scope.chat_model(self.model)
        fraction = "fraction" in (*triggers, self.keep_unit)
        if fraction and not (model.make().profile or {}).get("max_input_tokens"):
            raise Problem(
                "trigger_fraction" if self.trigger_fraction else "keep_unit",
                f"the context size of {self.model or scope.model!r} is not known. Set context_size "
                "in its table in hookline.toml, or count in messages or tokens",
            )
        return Call(
            SummarizationMiddleware,
            model,
            trigger=triggers if self.trigger_on == "all" else list(triggers.items()),
            keep=(self.keep_unit, self.keep if self.keep_unit == "fraction" else int(self.keep)),
            token_counter=count_tokens,
            trim_tokens_to_summarize=self.trim_tokens_to_summarize,
            **self.model_dump(include={"summary_prompt"}, exclude_none=True),
        )


def _fields(template: str) -> set[str]:
    try:
        return {name for _, name, _, _ in Formatter().parse(template) if name is not None}
    except ValueError:
        return set()


class ContextEditing(Entry):
    """Clears older tool results from the request once it is large."""

    title = "Context editing"
    type: str = "context_editing"
    trigger: PositiveInt = 100_000
    """Clear above this many tokens, as estimated."""
    keep: NonNegativeInt = 3
    """The latest results to leave."""
    clear_at_least: NonNegativeInt = 0
    """Stop once this many tokens are freed. With 0, clear all that may be cleared."""
    clear_tool_inputs: bool = False
    """Also clear the calls' arguments."""
    exclude_tools: Tools = Field(default=[])
    """Tools whose results always stay."""
    placeholder: str = "[cleared]"
    """What stands in for a result."""

    def recipe(self, scope: Scope) -> Call:
        edit = Call(ClearToolUsesEdit, **self.options())
        return Call(ContextEditingMiddleware, edits=[edit], token_counter=count_tokens)


class _Window(Entry):
    keep: PositiveInt = 20
    """Whole turns are kept, so a tool call stays with its result. The current one always is."""
    unit: Unit = "messages"


class TrimMessagesEntry(_Window):
    """Sends the model only the latest turns. The state keeps them all."""

    title = "Trim messages"
    type: str = "trim_messages"

    def recipe(self, scope: Scope) -> Call:
        return Call(TrimMessages, **self.options())


class DeleteMessagesEntry(_Window):
    """Removes all but the latest turns from the state. The transcript keeps them."""

    title = "Delete messages"
    type: str = "delete_messages"

    def recipe(self, scope: Scope) -> Call:
        return Call(DeleteMessages, **self.options())


class DynamicPromptEntry(Entry):
    """Adds text made from the thread's state and context to the system prompt."""

    title = "Dynamic prompt"
    example: ClassVar[dict[str, Any]] = {"template": "Today is {today}. The user is {user_id}."}
    type: str = "dynamic_prompt"
    template: Prose
    """`{name}` stands for a context field or state key, or is `{today}` or `{message_count}`."""

    def recipe(self, scope: Scope) -> Call:
        known = [*scope.context, *scope.state, "message_count", "today"]
        for name in PLACEHOLDER.findall(self.template):
            if name not in known:
                raise Problem("template", f"{{{name}}} is not known. Use {', '.join(known)}")
        return Call(DynamicPrompt, self.template)


class PromptCaching(Entry):
    """Marks the prompt for Anthropic's cache. Other providers' models are left alone."""

    title = "Anthropic prompt caching"
    extra = "anthropic"
    type: str = "anthropic_prompt_caching"
    ttl: Literal["5m", "1h"] = "5m"
    """How long the cache lasts."""
    min_messages_to_cache: NonNegativeInt = 0
    """Shorter conversations are not marked."""
    unsupported_model_behavior: Literal["ignore", "warn", "raise"] = "ignore"
    """What to do when the model is not Anthropic's."""

    def recipe(self, scope: Scope) -> Call:
        from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

        return Call(AnthropicPromptCachingMiddleware, **self.options())
