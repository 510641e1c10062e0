"""Values that fit a JSON Schema, made from a message and from what tools returned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent_lib.agents.demo.turn import Schema

_DEEPEST = 6
_ADDRESS = re.compile(r"(?<!\S)[^\s@]+@[\w.-]+\w")


def fill(
    schema: Schema, text: str, findings: Sequence[str] = (), share: float = 0, name: str = ""
) -> Any:
    """`findings` become lists and summaries, and `share` (of tools that worked) a confidence."""
    numbers = (float(number) for number in re.findall(r"-?\d{1,15}(?:\.\d+)?", text))
    return _Filler(schema, text, findings, share, numbers).value(schema, name, 0)


@dataclass(frozen=True)
class _Filler:
    root: Schema
    text: str
    findings: Sequence[str]
    share: float
    numbers: Iterator[float]

    def value(self, schema: Any, name: str, depth: int) -> Any:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return None
        if reference := schema.get("$ref"):
            target = self.root.get("$defs", {}).get(reference.rpartition("/")[2])
            return self.value(target, name, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return self.value(options[0], name, depth + 1)
        if "const" in schema:
            return schema["const"]
        if choices := schema.get("enum"):
            return next((c for c in choices if str(c).lower() in self.text.lower()), choices[0])
        kind = schema.get("type", "object" if "properties" in schema else "string")
        match kind[0] if isinstance(kind, list) else kind:
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, name, depth)
            case "number":
                return self._number(schema, name)
            case "integer":
                return int(self._number(schema, name))
            case "boolean":
                return False
            case "null":
                return None
        return self._string(name)[: schema.get("maxLength", 400)]

    def _object(self, schema: Schema, depth: int) -> dict[str, Any]:
        properties = schema.get("properties", {})
        wanted = properties if self.findings else schema.get("required", ())
        return {name: self.value(properties.get(name, {}), name, depth + 1) for name in wanted}

    def _array(self, schema: Schema, name: str, depth: int) -> list[Any]:
        items = schema.get("items", {})
        if self.findings and isinstance(items, dict) and items == items | {"type": "string"}:
            return list(self.findings[: schema.get("maxItems")])
        return [self.value(items, name, depth + 1) for _ in range(schema.get("minItems", 1))]

    def _number(self, schema: Schema, name: str) -> float:
        number = round(self.share, 2) if name == "confidence" else next(self.numbers, 1.0)
        return float(min(max(number, schema.get("minimum", number)), schema.get("maximum", number)))

    def _string(self, name: str) -> str:
        if name in {"to", "email", "recipient"} and (address := _ADDRESS.search(self.text)):
            return address[0]
        if self.findings and name not in {"title", "subject", "topic", "question"}:
            return " ".join(self.findings)
        return self.text
