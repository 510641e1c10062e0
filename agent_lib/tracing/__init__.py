"""Watching a run: hook proxies, model and tool calls, and what each changed."""
