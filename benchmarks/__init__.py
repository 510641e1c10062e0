"""Measurements of Hookline beside its peers. docs/performance.md gives the method."""
