"""`hookline check`."""

import typer

app = typer.Typer()
