"""Running variants of an agent side by side, under failure and with no side effects."""
