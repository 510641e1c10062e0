"""Executing a turn: events, approvals, guards and recovery."""
