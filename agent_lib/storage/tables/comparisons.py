"""Saved comparisons."""
