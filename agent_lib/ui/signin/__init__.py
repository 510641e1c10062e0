"""Signing in, and keeping everything else behind it."""
