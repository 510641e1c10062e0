"""Shortening text for titles and lists."""


def excerpt(text: str, length: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
