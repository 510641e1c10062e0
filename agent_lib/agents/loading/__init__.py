"""Turning what the user names, a model or their own code, into something that runs."""
