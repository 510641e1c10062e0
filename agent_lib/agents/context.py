"""A run's context as tools and middleware read it."""

from collections.abc import Mapping
from typing import Any

DEFAULT_USER = "local"


def context_values(context: Any) -> Mapping[str, Any]:
    """The fields of a Pydantic model, dataclass or dict. A run with no context has none."""
    if context is None:
        return {}
    return context if isinstance(context, Mapping) else vars(context)
