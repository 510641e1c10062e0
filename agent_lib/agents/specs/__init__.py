"""Agents defined as data: built in, in `hookline.toml`, or saved from the page."""

from agent_lib.agents.specs.collection import Preview, Specs, Version
from agent_lib.agents.specs.spec import AgentSpec, parse_spec

__all__ = ["AgentSpec", "Preview", "Specs", "Version", "parse_spec"]
