"""Each peer in a venv of its own, with the LangChain that Hookline is pinned to."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.workspace import ROOT
from tests.support.environment import ORIGINAL

PINS = {
    "OpenInference": (
        "openinference-instrumentation-langchain==0.1.90",
        "opentelemetry-sdk==1.46.2",
        "opentelemetry-exporter-otlp-proto-http==1.46.2",
    ),
    "Langfuse": ("langfuse==5.4.0",),
    "LangSmith": ("langsmith==0.18.5",),
    "SqliteSaver": ("langgraph-checkpoint-sqlite==3.2.0",),
    "Streamlit": ("streamlit==1.69.0",),
    "Chainlit": ("chainlit==2.12.0",),
    # It does not start with a later OpenTelemetry SDK.
    "Phoenix": ("arize-phoenix==20.26.1", "opentelemetry-sdk==1.45.2"),
}
_SHARED = r"^(?:langchain(?:-core)?|langgraph(?:-checkpoint|-prebuilt)?|pydantic)==\S+"


def program(peer: str, name: str = "python") -> str:
    """The path of a program in the peer's venv, which is made if need be."""
    venv = ROOT / ".venv-bench" / peer.lower()
    wanted = [*PINS[peer], *re.findall(_SHARED, (ROOT / "requirements.txt").read_text(), re.M)]
    installed = venv / ".installed"
    if not installed.exists() or installed.read_text().split() != wanted:
        print(f"  Installing {peer}", file=sys.stderr)
        _uv("venv", "--allow-existing", "--python", sys.executable, str(venv))
        _uv("pip", "install", "--compile-bytecode", "--python", str(venv), *wanted)
        installed.write_text("\n".join(wanted))
    return str(venv / "bin" / name)


def _uv(*arguments: str) -> None:
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "--quiet", *arguments], env=ORIGINAL, check=True)
