"""Agent specs saved from the page, and long-term memories."""
