"""An environment in which nothing of the developer's own can reach a test."""

import os
import re

ORIGINAL = dict(os.environ)
"""As the test run found it, for a download that needs the developer's proxy."""

_FOREIGN = re.compile(
    r"(HOOKLINE|LANGSMITH|LANGCHAIN|OPENAI|ANTHROPIC|DEEPSEEK|DASHSCOPE|STREAMLIT|OTEL)_.*"
    r"|.*_API_KEY|(HTTPS?|ALL)_PROXY",
    re.IGNORECASE,
)


def clean_environment():
    return {name: value for name, value in os.environ.items() if not _FOREIGN.fullmatch(name)}
