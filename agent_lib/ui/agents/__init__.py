"""Widgets that show and edit agents."""
