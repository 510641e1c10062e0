"""Programs that are measured, each in a process of its own and often in a peer's venv."""
