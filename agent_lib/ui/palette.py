"""One colour and one icon for each hook, span kind and status, the same on every page."""

from dataclasses import dataclass
from typing import Literal

from agent_lib.records.runs import RunStatus
from agent_lib.records.spans import Hook, Span, SpanKind, SpanStatus

Tint = Literal["red", "orange", "yellow", "green", "blue", "violet", "gray"]


@dataclass(frozen=True)
class Look:
    label: str
    color: str
    """For charts. It has a contrast of at least 3:1 on both the light and the dark background."""
    tint: Tint
    """The nearest of Streamlit's named colours, for `st.badge`."""
    icon: str
    symbol: str
    """Stands in for the icon in charts and dataframes, which cannot draw it."""

    @property
    def badge(self) -> str:
        """Markdown, in the very colour that charts use. The label keeps the theme's text colour."""
        icon = f':color[{self.icon}]{{foreground="{self.color}"}}'
        return f':small[:color[{icon}&nbsp;{self.label}]{{background="{self.color}2B"}}]'


HOOK_LOOKS: dict[Hook, Look] = {
    "before_agent": Look("before_agent", "#0D9488", "green", ":material/login:", "▶"),
    "before_model": Look("before_model", "#0891D1", "blue", ":material/input:", "▷"),
    "wrap_model_call": Look("wrap_model_call", "#9466F0", "violet", ":material/layers:", "◇"),
    "after_model": Look("after_model", "#D9539B", "violet", ":material/output:", "◁"),
    "wrap_tool_call": Look("wrap_tool_call", "#AD8408", "yellow", ":material/handyman:", "□"),
    "after_agent": Look("after_agent", "#73839A", "gray", ":material/logout:", "◀"),
}
KIND_LOOKS: dict[SpanKind, Look] = {
    "hook": Look("Hook", "#73839A", "gray", ":material/webhook:", "○"),
    "model": Look("Model", "#4F6BED", "blue", ":material/neurology:", "◆"),
    "tool": Look("Tool", "#559B16", "green", ":material/build:", "■"),
    "guard": Look("Guard", "#E2620E", "orange", ":material/shield:", "▲"),
}
STATUS_LOOKS: dict[RunStatus | SpanStatus, Look] = {
    "running": Look("Running", "#3B82F6", "blue", ":material/pending:", "…"),
    "completed": Look("Completed", "#16994A", "green", ":material/check_circle:", "✓"),
    "ok": Look("OK", "#16994A", "green", ":material/check_circle:", "✓"),
    "paused": Look("Paused", "#CF7206", "orange", ":material/pause_circle:", "‖"),
    "stopped": Look("Stopped", "#7C8491", "gray", ":material/stop_circle:", "⊘"),
    "failed": Look("Failed", "#E5484D", "red", ":material/error:", "✕"),
    "error": Look("Error", "#E5484D", "red", ":material/error:", "✕"),
}


def span_look(span: Span) -> Look:
    return HOOK_LOOKS[span.hook] if span.hook else KIND_LOOKS[span.kind]
